"""The compiled loops: the only code that imports Numba."""
