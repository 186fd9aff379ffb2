"""Selections whose usual rows cannot tell the settings apart, and the one winner that every command names."""

import html
import json
import re

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from orchestrator.ranking.summary import Summary
from streamsweep import Grid, Stream, export, predictions, rank, report
from tests.analysis.conftest import quick, spoil

KNN = Grid("knn", k=[300, 3])  # the worse one first
WAITING = Grid("elm", train_rows=400, neurons=[1, 60])


def rbf(**options):
    return Stream.generate("rbf", rows=1000, **options)


def sweep(streams, grid, **options):
    return quick(streams, grid, **{"periods": 20} | options)


@pytest.fixture(scope="module")
def late():
    return sweep(rbf(delay=300), KNN, seeds=[0, 1], probabilities=True)


@pytest.fixture(scope="module")
def waiting():
    return sweep(rbf(), WAITING + KNN)


@pytest.fixture
def winners(tmp_path, monkeypatch):
    """The settings that the commands name on the only stream."""
    monkeypatch.setattr("orchestrator.report.page._plots", lambda selection: iter(()))

    def named(results, **options):
        ranking = rank(results, **options)
        first = ranking.table.iloc[0]
        page = html.unescape(report(results, tmp_path, progress=False, **options).read_text())
        assert f" is {first.setting}, with" in page.partition('id="findings"')[2].partition("</li>")[0]
        first_row = page.partition('id="stream-1"')[2].partition("<tbody>")[2].partition("</tr>")[0]
        assert re.search(rf"{re.escape(first.setting.rpartition('ending with ')[2])}(<|  \[)", first_row)
        configs = [first.config, predictions(results, **options).attrs["config"]]
        configs += [] if options else [Summary(results).standings.rows[0][0]["config"]]
        settings = [json.loads(results.setting.sel(config=config).item()) for config in configs]
        return [*settings, ranking.best(), ranking.best(first.stream), export(results, **options).setting]

    return named


def test_labels_that_come_after_the_prefix(late):
    ranking = rank(late)
    first = ranking.table.iloc[0]
    assert (first.setting, first["rows"]) == ("knn k=3", 550)  # 300 blind rows, and a fifth of the other 700
    assert first.chosen_by == pytest.approx(late.period_accuracy[0, 1, :, 6:9].mean())
    assert first.accuracy == pytest.approx(late.period_accuracy[0, 1, :, 9:].mean())
    assert "on the 150 rows (prefix) after the first 300, which cannot tell them apart, and" in str(ranking)


@pytest.mark.parametrize("metric", ["kappa", "kappa_t", "g_mean", "macro_f1", "brier", "auc", "average_precision"])
def test_every_metric_chooses_on_rows_that_can_tell(late, metric):
    table = rank(late, metric).table
    assert table.chosen_by.nunique() == 2
    assert table["rows"][0] == (500 if metric in ("auc", "average_precision") else 550)


def test_the_reported_rows_never_choose(late):
    changed = late.copy(deep=True)
    changed["period_accuracy"][0, 0, :, 9:] = 1
    assert rank(changed).table.setting[0] == "knn k=3"


def test_areas_beyond_the_last_stored_split_are_means_over_periods():
    results = sweep(rbf(delay=600), KNN, probabilities=True)
    ranking, rows = rank(results, "auc"), predictions(results, config=1)
    periods = [rows[start : start + 50] for start in range(700, 1000, 50)]
    assert (ranking.table.setting[0], ranking.table["rows"][0]) == ("knn k=3", 300)
    assert ranking.table.auc[0] == pytest.approx(np.mean([roc_auc_score(one.true, one.p_1) for one in periods]))
    assert "with auc as the mean over periods" in str(ranking)


@pytest.mark.parametrize("metric", ["accuracy", "kappa"])
def test_a_prefix_of_one_class(metric):
    data = rbf().load()
    results = sweep((data.x, np.where(np.arange(1000) < 300, 1, data.y)), KNN + Grid("os-elm", neurons=2))
    assert rank(results, metric).table[["setting", "rows"]].iloc[0].tolist() == ["knn k=3", 550]


def test_labels_so_few_that_the_prefix_has_none():
    stream = Stream.generate("sea", rows=1000, labelled=0.004)
    results = sweep(stream, Grid("knn", k=[9, 1]), seeds=range(12))
    blind = (results.period_accuracy[0, 0] == results.period_accuracy[0, 1])[:, :4].all("period")
    assert rank(results.isel(seed=blind.values)).table.chosen_by.nunique() == 2


def test_a_learner_that_waits(waiting):
    ranking = rank(waiting.sel(config=[0, 1]))
    assert ranking.table[["setting", "rows"]].iloc[0].tolist() == ["elm neurons=60", 500]
    assert "on the first 500 rows (prefix), as 200 cannot tell them apart, and scored on the other 500" in str(ranking)


def test_a_tie_within_one_learner_takes_rows_only_from_a_ranking_of_learners(waiting):
    assert set(rank(waiting).table["rows"]) == {800}
    learners = rank(waiting, by="learner")
    assert (set(learners.table.setting), set(learners.table["rows"])) == ({"elm neurons=60", "knn k=3"}, {500})
    assert "first 200 rows (prefix), ties within elm on the first 500 rows, and" in str(learners)
    assert export(waiting, learner="elm").setting["neurons"] == 60
    assert "elm neurons=60" in str(Summary(waiting).table)


def test_a_tie_within_the_leading_learner(waiting):
    results = waiting.copy(deep=True)
    results["period_accuracy"][0, 2:] = 0
    assert rank(results).table[["setting", "rows"]].iloc[0].tolist() == ["elm neurons=60", 500]


def test_a_late_tie_break_leaves_a_quarter_to_report(waiting):
    results = waiting.copy(deep=True)
    results["period_accuracy"][0, :2, :, :16] = 0.5
    assert set(rank(results, by="learner").table["rows"]) == {800}


def test_each_stream_has_its_own_prefix():
    ranking = rank(sweep({"rbf": rbf(delay=[0, 300])}, KNN))
    assert ranking.table.query("rank == 1")["rows"].tolist() == [800, 550]
    assert "more rows to tell them apart on rbf delay=300" in ranking.render("latex", across=True)
    assert ranking.best()["k"] == 3


def test_other_streams_that_cannot_tell():
    results = sweep({"rbf": rbf(), "never": Stream.generate("sea", rows=100, delay=100)}, KNN)
    ranking = rank(results, select="other-streams")
    assert ranking.table[["setting", "rows"]].iloc[0].tolist() == ["knn k=3", 800]
    assert "on other streams, ties on the first 200 rows, and scored on the other 800" in str(ranking)


@pytest.mark.parametrize("by", [None, "setting", "learner"])
@pytest.mark.parametrize("select", [None, "online", "hindsight"])
def test_every_command_names_one_winner(waiting, winners, by, select):
    """The ELM scores best on the reported rows, and kNN on the prefix."""
    results = waiting.copy(deep=True)
    results["period_accuracy"][0, 1, :, 8:] = 1
    first, *others = winners(results, **{name: value for name, value in (("by", by), ("select", select)) if value})
    assert others == [first] * len(others)
    if select is None:
        assert first["learner"] == ("elm" if by == "learner" else "knn")


@pytest.mark.parametrize("options", [{}, {"by": "learner"}])
@pytest.mark.parametrize("status", ["ok", "diverged", "failed", "pruned"])
def test_settings_that_tie_to_the_end(winners, status, options):
    results = sweep(rbf(delay=1000), Grid("sgd") + KNN + Grid("sgd", learning_rate=1))
    if status in ("failed", "pruned"):
        spoil(results, status, config=0)
    results["status"] = results.status.where(results.config != 0, status)
    expected = json.loads(results.setting.values[0 if status == "ok" else 1])
    assert all(setting == expected for setting in winners(results, **options))
    assert set(rank(results, **options).table["rows"]) == {800}


def test_a_leader_that_diverged_is_ranked_first_and_the_ranking_names_the_winner(late):
    results = late.assign(status=late.status.where(late.config != 1, "diverged"))
    ranking = rank(results)
    assert "knn k=3 comes first on stream but diverged, so knn k=300 is exported." in ranking.warnings
    with pytest.warns(UserWarning, match="passed over"):
        assert export(results).setting == ranking.best()
