"""From a transcript's text to its words, and the ways in which each may be pronounced."""
