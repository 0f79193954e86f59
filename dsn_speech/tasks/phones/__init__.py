"""Timed labels, such as phones: recognised in free speech, or aligned where they are known."""
