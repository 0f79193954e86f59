"""Results as tables, plots and a self-contained page."""
