"""Tools for writing CPU kernels with Numba."""
