"""Plain records and services that every other layer uses."""
