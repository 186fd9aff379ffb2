"""Runs in a batch queue: their site files, their submissions, and what their jobs run."""
