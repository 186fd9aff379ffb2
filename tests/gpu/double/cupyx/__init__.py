"""The part of cupyx that the product uses."""

import contextlib
import sys


@contextlib.contextmanager
def errstate(*, linalg):
    gpu = sys.modules["cupy"].GPU
    before, gpu.linalg = gpu.linalg, linalg
    try:
        yield
    finally:
        gpu.linalg = before
