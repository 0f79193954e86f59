"""A trained model: its parts, its file, and what it was trained on."""
