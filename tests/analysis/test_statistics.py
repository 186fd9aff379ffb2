import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from orchestrator.ranking import permutations
from orchestrator.ranking.statistics import compare, holm, signed_rank_p, streams_needed
from orchestrator.report.comparisons import front
from orchestrator.report.critical_difference import cliques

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
    ties = np.mean([stats.tiecorrect(ranks) for ranks in np.transpose(DEMSAR)])  # which he leaves out
    assert [round(v, 2) for v in (ties * tests.chi_square, tests.critical_difference)] == [9.28, 1.25]
    assert (tests.chi_square, tests.chi_square_p) == pytest.approx(tuple(stats.friedmanchisquare(*DEMSAR)))
    assert tests.f == pytest.approx(13 * tests.chi_square / (42 - tests.chi_square))


def shuffles(scores):
    """The rank sums under every order of every data set."""
    orders = [list(itertools.permutations(ranks)) for ranks in stats.rankdata(scores, axis=0).T]
    return np.array(list(itertools.product(*orders))).sum(axis=1)


def brute_force_p(scores):
    observed = stats.rankdata(scores, axis=0).sum(axis=1)
    return np.mean(np.square(shuffles(scores)).sum(axis=1) >= np.square(observed).sum())


@pytest.fixture
def sampling(monkeypatch):
    """Nothing is enumerated."""
    permutations._null_distribution.cache_clear()
    monkeypatch.setattr(permutations, "_EXACT_WORK", 0)
    yield
    permutations._null_distribution.cache_clear()


@pytest.mark.parametrize("levels", [2, 3, 10**6])
@pytest.mark.parametrize("shape", [(2, 9), (3, 3), (3, 5), (4, 3), (5, 2)])
def test_friedmans_p_is_that_of_all_permutations(shape, levels):
    scores = np.random.default_rng(shape).integers(levels, size=shape)
    tests = compare(pd.DataFrame(scores))
    assert (tests.p, tests.method) == (pytest.approx(brute_force_p(scores)), "exact")
    if len(scores) > 2:
        assert tests.chi_square == pytest.approx(stats.friedmanchisquare(*scores).statistic)


@pytest.mark.usefixtures("sampling")
@pytest.mark.parametrize("levels", [3, 10**6])
def test_a_sampled_p_is_near_the_exact_one_and_always_the_same(levels):
    scores = np.random.default_rng(1).integers(levels, size=(3, 6))
    tests, exact = compare(pd.DataFrame(scores)), brute_force_p(scores)
    assert "from 100,000 permutations" in str(tests)
    assert abs(tests.p - exact) < 4 * np.sqrt(exact * (1 - exact) / 100_000)
    permutations._null_distribution.cache_clear()
    assert compare(pd.DataFrame(scores[::-1, ::-1])).p == tests.p


def test_many_data_sets_take_the_chi_square_approximation():
    scores = np.random.default_rng(0).integers(4, size=(6, 2000))
    tests = compare(pd.DataFrame(scores))
    assert tests.p == pytest.approx(stats.friedmanchisquare(*scores).pvalue)
    assert "chi-square approximation" in str(tests)


def test_friedman_rejects_one_in_36_true_nulls_at_three_by_three():
    orders = itertools.product([(0, 1, 2)], *[list(itertools.permutations(range(3)))] * 2)
    assert sum(compare(pd.DataFrame(order).T).p <= 0.05 for order in orders) == 1


@pytest.mark.slow
@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize("shape", [(2, 5), (3, 4), (4, 3), (5, 8), (9, 4)])
def test_the_tests_hold_their_level(shape, tied):
    random, runs = np.random.default_rng(0), 600
    scores = random.integers(3 if tied else 10**6, size=shape)
    found = [compare(pd.DataFrame(random.permuted(scores, axis=0))) for _ in range(runs)]
    friedman = sum(tests.p <= 0.05 for tests in found)
    nemenyi = sum(np.ptp(tests.average_ranks.to_numpy()) >= tests.critical_difference for tests in found)
    wilcoxon = sum(tests.wilcoxon.min(axis=None) <= 0.05 for tests in found)
    assert max(friedman, nemenyi, wilcoxon) <= stats.binom.isf(0.001, runs, 0.05)


@pytest.mark.parametrize(("k", "n", "widened"), [(2, 4, True), (2, 5, True), (2, 6, False), (3, 4, False)])
def test_nemenyis_difference_is_widened_where_the_published_one_is_too_small(k, n, widened):
    scores = np.indices((k, n))[0]
    tests = compare(pd.DataFrame(scores))
    assert np.mean(np.ptp(shuffles(scores), axis=1) / n >= tests.critical_difference) <= 0.05
    assert ("widened" in str(tests)) == widened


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


@pytest.mark.parametrize(("streams", "levels"), [(3, 3), (6, 4), (7, 3), (30, 10**9), (60, 10**9)])
def test_wilcoxon_equals_scipys_with_ties_and_zeros(streams, levels):
    pytest.importorskip("scipy", "1.15", "before 1.15, SciPy's p is not exact with ties")
    a, b = np.random.default_rng(streams).integers(levels, size=(2, streams))
    assert signed_rank_p(a / 10, b / 10) == pytest.approx(stats.wilcoxon(a, b, zero_method="zsplit").pvalue)


def test_wilcoxons_zeros_add_no_variance_on_many_streams():
    wins = np.append(np.zeros(50), np.arange(1, 11))
    assert signed_rank_p(wins, np.zeros(60)) == pytest.approx(2 / 2**10)
    assert signed_rank_p(np.zeros(60), np.zeros(60)) == 1
    a, b = np.random.default_rng(0).integers(5, size=(2, 200))
    assert signed_rank_p(a / 10, b / 10) == pytest.approx(stats.wilcoxon(a, b, zero_method="pratt").pvalue)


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
    needed = streams_needed(entrants, reference=True)
    least = [compare(pd.DataFrame(np.indices((entrants, n))[0])).against(0).min() for n in (needed - 1, needed)]
    assert least[1] <= 0.05 < least[0]


def test_cliques_and_the_pareto_front():
    ranks = np.array([1, 1.5, 2.2, 2.4, 5])
    assert cliques(abs(ranks - ranks[:, None]) < 1) == [(0, 1), (1, 3)]
    assert cliques(np.array([[1, 0, 1], [0, 1, 1], [1, 1, 1]])) == [(1, 2)]
    assert front(np.array([3, 1, 2, 2, 4.0]), np.array([9, 5, 4, 7, 9.0])).tolist() == [1, 3, 0]
