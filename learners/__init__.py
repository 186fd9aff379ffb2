"""The algorithms, their parameters and their kernels: arrays in, predictions out."""
