"""Named grids, and the ablations and sensitivity that follow from them."""

import re

import numpy as np
import pytest

from orchestrator.evaluation.loop import Evaluation
from streamsweep import Grid, InputError, Stream, cube, export, load, merge, plots, rank, report, with_look
from tests.analysis.conftest import HOSTILE, quick
from tests.analysis.test_report import curves

WHOLE = Grid("knn", k=[1, 9], window=200)
SHORT = Grid("knn", k=[1, 9], window=10)
NAMED = WHOLE.named("ours") + SHORT.named(HOSTILE) + Grid("majority")


def streams(task):
    if task == "regression":
        return {f"f{noise}": Stream.generate("friedman", rows=300, noise=noise) for noise in (1, 3)}
    return {name: Stream.generate(name, rows=300, delay=[0, 20]) for name in ("sea", "rbf")}


@pytest.fixture(scope="module", params=["classification", "regression"])
def study(request):
    grid = WHOLE.named("ours") + SHORT.named(HOSTILE) + Grid("sgd")
    return quick(streams(request.param), grid, seeds=[0, 1], periods=5)


def best(study, name):
    """By data set, in hindsight."""
    metric, choose = ("rmse", "min") if "rmse" in study else ("accuracy", "max")
    scores = getattr(study[metric].sel(config=study.named == name).mean("seed"), choose)("config")
    return scores.groupby("data_set").mean().sel(data_set=list(dict.fromkeys(study.data_set.values))).values


@pytest.mark.slow
def test_naming_runs_nothing_again_and_lasts_through_the_folder(tmp_path, monkeypatch):
    sea = {"sea": Stream.generate("sea", rows=300)}
    before = quick(sea, WHOLE + SHORT + Grid("majority"), out=tmp_path, periods=5)
    monkeypatch.setattr(Evaluation, "step", None)
    after = quick(sea, NAMED, out=tmp_path, periods=5)
    assert after.accuracy.variable.equals(before.accuracy.variable)
    for results in after, quick(tmp_path), tmp_path / "results.nc", load(tmp_path, all=True):
        assert set(rank(results, by="learner").across.index) == {"ours", HOSTILE, "majority"}
    monkeypatch.undo()
    assert export(tmp_path, learner=HOSTILE).setting["window"] == 10
    assert cube(after, "ours").accuracy.dims == ("stream", "k", "seed")
    assert cube(after, "knn").accuracy.dims == ("stream", "k", "window", "seed")


@pytest.mark.slow
def test_the_report_has_the_names_and_the_reported_metrics(study, tmp_path):
    results = with_look(study.isel(stream=[0, -1], config=[0, 2, 4]), names={"ours": "Ours & Co"})
    page = report(results, tmp_path, report="seconds", learners=["ours", HOSTILE], progress=False).read_text()
    assert "<script>alert" not in page
    assert all(words in page for words in (">Ours &amp; Co<", "Across streams: seconds"))
    assert ">sgd<" not in page


def test_a_setting_counts_for_each_grid_that_holds_it(tmp_path):
    (tmp_path / "s.toml").write_text(
        'streams.sea = { generator = "sea", rows = 300 }\n'
        'grid = [{ learner = "knn", k = [1, 9] }, { learner = "knn", k = 9, named = "default" },'
        ' { learner = ["majority", "sgd"], named = "simple" }]'
    )
    results = quick(tmp_path / "s.toml", periods=5)
    ranking = rank(results, by="learner", select="hindsight")
    table = ranking.table.set_index("learner")
    assert table.setting.to_dict() == {"knn": "knn k=9", "default": "default", "simple": "simple learner=sgd"}
    assert table.config["knn"] == table.config["default"] == 1
    assert "cells: 4 ok" in str(ranking)
    parts = [quick({"sea": Stream.generate("sea", rows=50)}, grid) for grid in (WHOLE, WHOLE.named("ours"))]
    assert set(rank(merge(parts), by="learner").across.index) == {"knn", "ours"}


def test_halving_keeps_the_best_of_each_name():
    grid = Grid("knn", k=[5, 9], window=200) + Grid("knn", k=[1, 2], window=2).named("weak")
    results = quick(Stream.generate("sea", rows=400), grid, halving={"first": 0.25, "keep": 1}, periods=4)
    assert (results.status.values.reshape(2, 2) == "ok").sum(axis=1).tolist() == [1, 1]


@pytest.mark.parametrize("name", ["", "a\nb", 3, "no-change"])
def test_bad_names_are_refused(name):
    with pytest.raises(InputError, match="name"):
        Grid("knn", named=name)


def test_the_ablation_table_and_plot_give_the_changes(study):
    whole, short = best(study, "ours"), best(study, HOSTILE)
    changes = 100 * (short / whole - 1 if "rmse" in study else short - whole)
    ranking = rank(study, select="hindsight")
    text = ranking.render(table="ablation", reference="ours")
    (line,) = (line for line in text.splitlines() if line.startswith(HOSTILE))
    assert re.findall(r"([+-][\d.]+)%? ±", line) == [f"{change:+.2f}" for change in changes]
    assert "\nsgd" not in text
    assert "<script>" not in ranking.render("latex", table="ablation", reference="ours")
    figure = plots.ablation(study, "ours", select="hindsight")
    np.testing.assert_allclose([points[0, 0] for points in curves(figure)[:2]], changes)
    with pytest.raises(InputError, match="sgd has no variants"):
        plots.ablation(study, "sgd")
    with pytest.raises(InputError, match="needs the whole method"):
        ranking.render(table="ablation")


def test_sensitivity_to_numbers_and_to_words(study):
    ours = study.sel(config=study.named == "ours")
    scores = ours["rmse" if "rmse" in study else "accuracy"].mean("seed").groupby("data_set").mean()
    first = scores.sel(data_set=study.data_set.values[0]).values
    expected = 100 * (first / first.min() - 1 if "rmse" in study else first - first.max())
    drawn = curves(plots.sensitivity(study, "k", learner="ours", select="hindsight"))[0]
    np.testing.assert_allclose(drawn, np.c_[[1, 9], expected], atol=1e-9)
    together = study.assign_coords(named=("config", ["all"] * study.sizes["config"]))
    (axes,) = plots.sensitivity(together, "learner").axes
    assert [label.get_text() for label in axes.get_xticklabels()] == ["knn", "sgd"]
    with pytest.raises(InputError, match="What varies: k"):
        plots.sensitivity(study, "window")
