"""Sizes past which input is refused. docs/formats.md lists them for users."""

AUDIO_HOURS = 12
SAMPLE_RATES = (1_000, 768_000)
TEXT_FILE_BYTES = 256 << 20
RECIPE_BYTES = 1 << 20
MODEL_FILE_BYTES = 4 << 30
CLASSES = 2_000
# Twelve hours of fast speech have about 150,000 words.
TRANSCRIPT_CHARACTERS = 4_000_000
# How far a label may pass the end of its audio and still be trimmed to fit.
LABEL_OVERRUN_SECONDS = 0.05
