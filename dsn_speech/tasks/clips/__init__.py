"""One class for each clip, and the same classes as keywords in a long recording."""
