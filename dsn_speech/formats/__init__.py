"""Label and table files: text in, records out, and back. Nothing here reads audio."""
