"""Short, slow and obvious versions of the learners, which the fast ones must match."""
