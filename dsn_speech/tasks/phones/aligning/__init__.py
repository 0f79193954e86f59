"""Timing known words and phones, for users and for training on transcripts."""
