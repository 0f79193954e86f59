"""Sizes past which input is refused. docs/formats.md lists them for users."""

AUDIO_HOURS = 12
SAMPLE_RATES = (1_000, 768_000)
TEXT_FILE_BYTES = 256 << 20
RECIPE_BYTES = 1 << 20
MODEL_FILE_BYTES = 4 << 30
CLASSES = 2_000
# Forced alignment keeps one byte for each pair of frame and state: about ten minutes of speech.
ALIGNMENT_CELLS = 1_500_000_000
# How far a label may pass the end of its audio and still be trimmed to fit.
LABEL_OVERRUN_SECONDS = 0.05
