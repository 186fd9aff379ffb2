import sys

import numpy as np
import scipy.linalg


def solve_triangular(a, b, trans=0, lower=False):
    cupy = sys.modules["cupy"]
    assert isinstance(a, cupy.ndarray)
    assert isinstance(b, cupy.ndarray)
    assert a.ndim == b.ndim == 3
    pairs = zip(a.host, b.host, strict=True)
    return cupy.asarray(
        np.stack([scipy.linalg.solve_triangular(*pair, trans, lower, check_finite=False) for pair in pairs])
    )
