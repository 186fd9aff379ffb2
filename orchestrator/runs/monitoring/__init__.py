"""Telling how far a run has come: to its user, and to other processes."""
