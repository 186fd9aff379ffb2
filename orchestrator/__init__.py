"""Streams, evaluation, the run folder, results, ranking and the command line."""
