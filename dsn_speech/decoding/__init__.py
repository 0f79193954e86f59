"""From frame scores to labels: free decoding, forced alignment, clips and keywords. NumPy only."""
