"""Random numbers that depend on the seed and their purpose, and on nothing else."""

import zlib

import numpy as np

MAX_SEED = 2**32 - 1


def random_state(seed: int, purpose: str) -> np.random.RandomState:
    """A generator for one purpose. NumPy never changes RandomState's draws, so stored models stay valid."""
    return np.random.RandomState([seed, zlib.crc32(purpose.encode())])
