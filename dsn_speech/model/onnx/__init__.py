"""A model as one ONNX file. Importing these modules needs the `export` extra."""
