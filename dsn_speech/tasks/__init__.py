"""What is particular to phones, clips and plain vectors: targets, predictions and scores."""
