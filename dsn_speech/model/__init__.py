"""A trained model: its file, what it was trained on, and running it in batches and windows."""
