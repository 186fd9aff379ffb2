"""What a worker is given to do."""
