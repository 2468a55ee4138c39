"""From a Program to a function: as NumPy calls, or as loops that Numba compiles."""
