"""A reader for each layout: a function from a folder's files to a `Corpus`.

It returns None if the files are not in its layout. `layouts.py` has the order in which they try.
"""
