"""The run folder: what is stored of a sweep, and in which formats."""
