"""Our own exp, log and normal distribution: how exact they are, and that a GPU gives their very bits."""

import math
from decimal import Decimal, localcontext

import numba
import numpy as np
from scipy.special import ndtr

from learners.compiled.floats import exp, log, log2
from learners.compiled.subnormals import SubnormalsFlushed
from learners.gpu import cupy, launch, to_device, to_host
from learners.trees.thresholds import _normal_cdf

KERNEL = """#include "trees/splits.cu"
KERNEL evaluate(const double* x, i64 count, double* out) {
    const i64 i = thread_id();
    if (i >= count) return;
    out[4 * i] = floats::exp(x[i]), out[4 * i + 3] = splits::normal_cdf(x[i]);
    out[4 * i + 1] = floats::log(fabs(x[i])), out[4 * i + 2] = floats::log2(fabs(x[i]));
}
"""
RANDOM = np.random.default_rng(0)
INPUTS = np.concatenate([RANDOM.uniform(-750, 750, 999), RANDOM.uniform(-40, 40, 999), RANDOM.uniform(-2, 2, 999)])


@numba.njit(error_model="numpy")
def evaluate(x):
    return exp(x), log(abs(x)), log2(abs(x)), _normal_cdf(x)


def test_each_is_within_its_stated_error():
    with localcontext(prec=40):
        for x in INPUTS[np.abs(INPUTS) < 708].tolist():
            exact = Decimal(x).exp(), Decimal(abs(x)).ln(), Decimal(abs(x)).ln() / Decimal(2).ln()
            for found, wanted, units in zip(evaluate(x), exact, (0.52, 1, 2), strict=False):
                assert abs(Decimal(found) - wanted) <= Decimal(units * math.ulp(found)), x
    np.testing.assert_allclose([evaluate(x)[3] for x in INPUTS], ndtr(INPUTS), rtol=1e-8, atol=1e-307)


def test_the_edges():
    assert [evaluate(x)[0] for x in (0.0, -709.0, -np.inf)] == [1, 0, 0]
    assert evaluate(1e9)[0] == evaluate(708.0)[0] < np.inf
    assert [evaluate(2.0**n)[2] for n in (-1022, 0, 3, 1023)] == [-1022, 0, 3, 1023]
    assert evaluate(np.inf)[1::2] == (np.inf, 1)
    assert np.isnan(evaluate(np.nan)[:2]).all()


def test_a_gpu_gives_the_same_bits(any_gpu, tmp_path):
    (tmp_path / "test.cu").write_text(KERNEL)
    found = cupy().empty((len(INPUTS), 4), np.float64)
    launch(tmp_path / "test.cu", "evaluate", len(INPUTS), to_device(INPUTS), len(INPUTS), found)
    with SubnormalsFlushed():
        expected = [evaluate(x) for x in INPUTS]
    np.testing.assert_array_equal(to_host(found), expected)
