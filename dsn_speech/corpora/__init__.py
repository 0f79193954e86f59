"""Corpus layouts to checked utterances. Nothing here imports torch."""
