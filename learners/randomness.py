"""Random numbers that depend on the seed and their purpose, and on nothing else."""

import zlib

import numpy as np

MAX_SEED = 2**32 - 1


def random_state(seed: int, purpose: str) -> np.random.RandomState:
    """NumPy promises that RandomState's draws never change, so a stored model meets the same neurons again."""
    return np.random.RandomState([seed, zlib.crc32(purpose.encode())])
