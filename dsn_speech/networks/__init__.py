"""Trained networks: tensors in, tensors out. They know nothing of speech, and import only torch."""
