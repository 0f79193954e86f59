"""`classify` and `align` on files: finding the recordings, and writing their labels."""
