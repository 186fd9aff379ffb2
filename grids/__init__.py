"""Parameter spaces, the identity of a setting, and partitioning into banks."""
