import numpy as np
import pandas as pd
import pytest
from scipy import stats

from orchestrator.ranking.statistics import compare, holm, signed_rank_p, streams_needed
from orchestrator.report.comparisons import cliques, front

# The ranks of four variants of C4.5 on 14 data sets, from PrintedTable 6 of Demšar, JMLR 7 (2006).
DEMSAR = [
    [4, 1, 4, 4, 4, 1, 3, 2.5, 4, 2.5, 4, 3, 4, 3],
    [3, 2, 1, 1, 2, 2.5, 2, 2.5, 3, 2.5, 2.5, 2, 1, 1],
    [2, 3, 2, 3, 3, 4, 4, 4, 2, 2.5, 1, 4, 2, 4],
    [1, 4, 3, 2, 1, 2.5, 1, 1, 1, 2.5, 2.5, 1, 3, 2],
]


def test_demsars_worked_example():
    tests = compare(-pd.DataFrame(DEMSAR))
    assert tests.average_ranks.round(3).tolist() == [3.143, 2.0, 2.893, 1.964]
    assert [round(v, 2) for v in (tests.chi_square, tests.f, tests.critical_difference)] == [9.28, 3.69, 1.25]
    assert tests.p == pytest.approx(stats.f.sf(tests.f, 3, 39))


@pytest.mark.parametrize(("count", "published"), [(2, 1.960), (3, 2.343), (4, 2.569), (10, 3.164)])
def test_nemenyis_critical_values(count, published):
    scores = pd.DataFrame(np.random.default_rng(0).random((count, 6)))
    assert compare(scores).critical_difference / (count * (count + 1) / 36) ** 0.5 == pytest.approx(published, abs=1e-3)


@pytest.mark.slow
def test_against_scikit_posthocs():
    import scikit_posthocs

    scores = pd.DataFrame(np.random.default_rng(0).normal(size=(5, 12)) + 0.6 * np.arange(5)[:, None])
    tests, friedman = compare(scores), stats.friedmanchisquare(*scores.to_numpy())
    assert (tests.chi_square, tests.chi_square_p) == pytest.approx(tuple(friedman))
    np.testing.assert_allclose(tests.wilcoxon, scikit_posthocs.posthoc_wilcoxon(scores.to_numpy(), p_adjust="holm"))
    apart = abs(np.subtract.outer(*[tests.average_ranks.to_numpy()] * 2)) > tests.critical_difference
    assert apart.any()
    np.testing.assert_array_equal(apart, scikit_posthocs.posthoc_nemenyi_friedman(scores.T) < 0.05)


@pytest.mark.parametrize(("streams", "levels"), [(3, 3), (6, 4), (7, 3), (30, 10**9), (60, 5)])
def test_wilcoxon_equals_scipys_with_ties_and_zeros(streams, levels):
    pytest.importorskip("scipy", "1.15", "before 1.15, SciPy's p is not exact with ties")
    a, b = np.random.default_rng(streams).integers(levels, size=(2, streams))
    assert signed_rank_p(a / 10, b / 10) == pytest.approx(stats.wilcoxon(a, b, zero_method="zsplit").pvalue)


def test_holm_steps_down_and_never_falls():
    np.testing.assert_allclose(holm(np.array([0.04, 0.01, 0.03, 0.9])), [0.09, 0.04, 0.09, 0.9])


def test_no_certainty_from_streams_that_all_agree_or_all_tie():
    assert compare(pd.DataFrame([[2, 2], [1, 1]])).p == pytest.approx(0.5)
    tied = compare(pd.DataFrame(np.ones((3, 4))))
    assert (tied.p, tied.wilcoxon.min(axis=None)) == (1, 1)


@pytest.mark.parametrize("entrants", [2, 3, 9])
def test_the_streams_needed_are_the_fewest_that_can_show_a_difference(entrants):
    needed = streams_needed(entrants)
    least = [compare(pd.DataFrame(np.indices((entrants, n))[0])).wilcoxon.min(axis=None) for n in (needed - 1, needed)]
    assert least[1] <= 0.05 < least[0]


def test_cliques_and_the_pareto_front():
    assert cliques(np.array([1, 1.5, 2.2, 2.4, 5]), 1) == [(0, 1), (1, 3)]
    assert front(np.array([3, 1, 2, 2, 4.0]), np.array([9, 5, 4, 7, 9.0])).tolist() == [1, 3, 0]
