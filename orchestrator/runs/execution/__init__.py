"""Carrying out a plan: choosing devices, queueing jobs, and storing what they bring."""
