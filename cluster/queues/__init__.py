"""Batch queues: the site file, what each scheduler calls things, job scripts, and workers started through them."""
