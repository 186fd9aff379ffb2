"""Choosing among settings, comparing them, and printing the outcome."""
