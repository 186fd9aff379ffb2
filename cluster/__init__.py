"""Dask clusters and the jobs that run on them. Knows nothing about learning."""
