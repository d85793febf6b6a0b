"""One driver, and one file for each algorithm."""
