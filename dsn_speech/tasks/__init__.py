"""What is particular to phones, clips and plain vectors: targets, decoders and scores."""
