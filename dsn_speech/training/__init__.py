"""Fitting blocks and growing stacks, on one process or many. Imports only torch and numpy."""
