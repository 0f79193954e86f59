"""A frozen, pretrained encoder as a front end. docs/encoders.md gives the method."""
