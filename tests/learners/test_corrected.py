"""Streams on which a learner once gave a wrong score without a word."""

import numpy as np
import pytest
from scipy.stats import norm

from learners.schema import Schema
from streamsweep import Grid, Stream, rank, run
from tests.support import build, drive, events, setting

TREES = [setting("ht"), setting("ht-knn"), setting("ht", leaf="majority"), setting("lb-ht"), setting("arf")]


def predictions(one, x, y):
    schema = Schema.numeric(x.shape[1], tuple(map(str, range(y.max() + 1))))
    return drive(build([one], schema), events(x, y))[:, 0]


def constant_at_first(rows, constant):
    t = np.arange(rows)
    return np.where(t < constant, 0, t % 2 + t % 7 / 10)[:, None], t % 2


def test_a_tree_whose_first_try_finds_no_candidate_scores_as_moas():
    x, y = constant_at_first(2000, 200)
    assert (predictions(setting("ht"), x, y) == y).mean() == 0.9485


@pytest.mark.parametrize("tree", TREES, ids=lambda tree: tree["learner"])
@pytest.mark.parametrize("blank", [0, np.nan])
def test_trees_split_after_any_number_of_tries_with_no_candidate(tree, blank):
    x, y = constant_at_first(3000, 1000)
    x[:1000] = blank
    assert (predictions(tree, x, y) == y)[-500:].all()


def blobs(columns, scale, classes=2):
    random = np.random.default_rng(0)
    y = random.integers(classes, size=600)
    centres = random.normal(size=(classes, columns)) * 4 / np.sqrt(columns)
    return (centres[y] + random.normal(size=(600, columns))) * scale, y


@pytest.mark.parametrize(("columns", "scale"), [(800, 1), (60, 1e7), (8, 1e90), (200, 1e-7), (8, 1e-90)])
def test_naive_bayes_gives_the_class_with_the_highest_log_probability(columns, scale):
    x, y = blobs(columns, scale, classes=3)
    found = predictions(setting("naive-bayes"), x, y)
    for t in range(100, 600, 5):
        seen = [x[:t][y[:t] == k] for k in range(3)]
        scores = [np.log(len(own)) + norm.logpdf(x[t], own.mean(0), own.std(0, ddof=1)).sum() for own in seen]
        assert found[t] == np.argmax(scores)


@pytest.mark.parametrize("one", [setting("ht"), setting("bagging", base="naive-bayes"), setting("lb-ht")])
def test_leaves_and_members_do_not_depend_on_the_scale_of_the_values(one):
    x, y = blobs(60, 1)
    plain, large = (predictions(one, x * scale, y) for scale in (1, 2.0**30))
    assert (large == y)[200:].mean() > 0.9  # falling back to one class scores a half
    assert (plain == large)[50:].mean() > 0.995


def test_values_whose_squares_overflow_are_reported():
    x, y = blobs(3, 1e200)
    results = run({"s": (x, y)}, ["naive-bayes", "ht", "sgd"], workers=0, progress=False)
    assert (results.status == "diverged").all()


def test_a_two_class_learner_fails_on_many_classes_and_the_tables_say_so():
    linear_model = pytest.importorskip("river.linear_model")
    streams = {f"c{n}": Stream.generate("rbf", rows=300, classes=n) for n in (2, 4)}
    results = run(streams, Grid(linear_model.LogisticRegression) + Grid("ht") + Grid("knn"), workers=0, progress=False)
    assert results.status.values[:, 0, 0].tolist() == ["ok", "failed"]
    assert "knows only two classes, and the stream has 4" in results.error.values[1, 0, 0]
    for by in "learner", "setting":
        ranking = rank(results, by=by, top=2)
        assert "LogisticRegression failed (ValueError: The learner knows only two" in " ".join(ranking.warnings)
        latex = "".join(line for line in ranking.render("latex").splitlines() if not line.startswith("%"))
        assert "LogisticRegression (failed)." in latex
        assert "LogisticRegression (failed on c4). The others are ranked among themselves" in latex


@pytest.mark.parametrize(("rows", "status"), [(50, "diverged"), (400, "failed")])
def test_scores_that_stay_nan_are_not_ok(rows, status):
    naive_bayes = pytest.importorskip("sklearn.naive_bayes")
    x, y = blobs(4, 1)
    streams = {"sound": (x[:rows], y[:rows]), "constant": (np.column_stack([x, y * 0])[:rows], y[:rows])}
    results = run(streams, Grid(naive_bayes.GaussianNB), workers=0, progress=False)
    assert results.status.values.ravel().tolist() == ["ok", status]
    assert ("scores are NaN" in results.error.values[1, 0, 0]) == (status == "failed")
