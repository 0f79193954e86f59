"""Results as plots and a self-contained page."""
