"""Frozen networks: arrays in, arrays out. They know nothing of speech, and import only torch.

Every family is a `Stack` of `Block`s. A DSN has several blocks of one hidden layer; a DBN or
an MLP is one block of several.
"""
