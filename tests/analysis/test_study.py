"""Conditions, joined runs, and what goes into print."""

import re
import shutil
import subprocess

import numpy as np
import pytest
import xarray as xr
from scipy import stats

from learners.schema import Schema
from orchestrator.models.encoding import Encoder
from orchestrator.models.summary import summary
from orchestrator.report.findings import findings
from orchestrator.streams.tables.matching import MatchedRows
from streamsweep import Grid, InputError, Stream, cube, load, merge, plots, rank
from tests.analysis.conftest import HOSTILE, quick
from tests.analysis.test_ranking import warned
from tests.analysis.test_report import curves
from tests.analysis.test_statistics import brute_force_p
from tests.support import command

LEARNERS = Grid("knn", k=[1, 9]) + Grid("naive-bayes") + Grid("sgd")
DATA_SETS = ["sea", "rbf", "led", "hyperplane"]


@pytest.fixture(scope="module")
def study():
    streams = {name: Stream.generate(name, rows=400, labelled=[0.1, 1], delay=[0, 100]) for name in DATA_SETS}
    return quick(streams, LEARNERS, seeds=[0, 1], periods=10)


def best(results):
    """Learners by streams, in hindsight."""
    return results.accuracy.mean("seed").groupby("learner").max().transpose("learner", ...)


def test_conditions_are_coordinates_also_in_what_the_first_release_stored(study, tmp_path):
    assert study.data_set.values.tolist() == np.repeat(DATA_SETS, 4).tolist()
    assert (study.labelled.values.tolist(), study.delay.values.tolist()) == ([0.1, 0.1, 1, 1] * 4, [0, 100] * 8)
    old = study.drop_vars(["data_set", "labelled", "delay"]).assign_attrs(format_version=1)
    old.to_netcdf(tmp_path / "results.nc", engine="h5netcdf")
    assert load(tmp_path).data_set.values.tolist() == study.data_set.values.tolist()
    assert str(rank(old, where={"delay": 100})) == str(rank(study.sel(stream=study.delay == 100)))
    shaped = cube(old, "knn", conditions=True).accuracy
    assert shaped.dims == ("data_set", "labelled", "delay", "k", "seed")
    picked = study.accuracy.sel(stream="led labelled=1 delay=100", config=1)
    np.testing.assert_array_equal(shaped.sel(data_set="led", labelled=1, delay=100, k=9), picked)


@pytest.mark.parametrize("where", [{}, {"labelled": 0.1}, {"labelled": 1, "delay": 0}])
def test_one_data_set_is_one_observation(study, where):
    tests = rank(study, by="learner", select="hindsight", where=where).tests
    scores = best(study)
    for name, value in where.items():
        scores = scores.sel(stream=scores[name] == value)
    table = scores.groupby("data_set").mean().transpose("learner", ...).to_pandas()
    assert tests.streams == 4
    assert (tests.chi_square, tests.chi_square_p) == pytest.approx(tuple(stats.friedmanchisquare(*table.to_numpy())))
    assert tests.p == pytest.approx(brute_force_p(table.to_numpy()))
    pairs = [("knn", "sgd"), ("knn", "naive-bayes"), ("sgd", "naive-bayes")]
    least = min(stats.wilcoxon(table.loc[a], table.loc[b], zero_method="zsplit").pvalue for a, b in pairs)
    assert tests.wilcoxon.min(axis=None) == pytest.approx(min(1, 3 * least))


def test_with_a_reference_holm_corrects_over_the_comparisons_with_it():
    streams = {f"rbf{i}": Stream.generate("rbf", rows=10, centres=5 + i) for i in range(7)}
    results = quick(streams, ["sgd", "knn", "naive-bayes", "majority"], periods=2)
    results["skill"] = results.accuracy * 0 + results.config
    ranking = rank(results, "skill", by="learner")
    assert ranking.tests.against("knn").tolist() == [3 * 2 / 2**7] * 3
    against, pairs = ranking.render(across=True, reference="knn"), ranking.render(across=True)
    assert (against.count(" 0.047\n"), pairs.count(" 0.094\n")) == (3, 3)
    assert "over the 3 comparisons with it" in against
    assert "over all 6 pairs" in pairs
    assert ("Too few streams" in against, "Too few streams" in pairs) == (False, True)


def test_groups_are_tested_apart_and_the_text_says_what_was_done(study):
    ranking = rank(study, by="learner", group=["labelled", "delay"])
    alone = rank(study, by="learner", where={"labelled": 0.1, "delay": 100})
    assert ranking.groups["labelled=0.1 delay=100"].tests.p == alone.tests.p
    assert ranking.render(across=True).count("Friedman chi-square") == 4
    assert ranking.render("csv", True).count("\n") == 16 * 5
    whole = rank(study, by="learner").render(across=True)
    assert "each averaged over its conditions" in whole
    assert "Within each condition" in whole
    for where, message in ({"labeled": 1}, "Did you mean 'labelled'"), ({"delay": 5}, "Choose from: 0, 100"):
        with pytest.raises(InputError, match=message):
            rank(study, where=where)


def test_what_counts_as_one_data_set(tmp_path):
    (tmp_path / "log.csv").write_text("a,b\n" + "".join(f"{i},{i % 2}\n" for i in range(40)))
    streams = {f"sea{seed}": Stream.generate("sea", rows=40, seed=seed) for seed in (1, 2)}
    streams |= {"noisy": Stream.generate("sea", rows=40, noise=0.4), "short": Stream(tmp_path / "log.csv", rows=20)}
    streams |= {"long": tmp_path / "log.csv", "apart": Stream.generate("sea", rows=40, seed=3, data_set="own")}
    results = quick(streams, LEARNERS)
    assert results.data_set.values.tolist() == ["sea", "sea", "noisy", "log", "log", "own"]
    np.testing.assert_array_equal(results.option_rows, [40, 40, 40, 20, np.nan, 40])
    assert results.noise[2] == 0.4
    assert rank(results, by="learner").tests.streams == 4


def test_findings_and_warnings_are_few_and_judge_by_the_metric(study):
    ranking = rank(study, "g_mean", by="learner")
    said = findings(ranking._standings)
    assert len(said) <= 5
    assert len(ranking.warnings) <= 5
    assert "accuracy" not in " ".join(said + ranking.warnings)
    rare = quick(Stream.generate("sea", rows=1500, imbalance=0.03), Grid("knn", k=1))
    assert warned(rank(rare), "accuracy misleads")
    assert warned(rank(rare), "no better than majority")
    assert not rank(rare, "g_mean").warnings


def test_merged_parts_equal_the_whole(study):
    parts = [study.isel(config=[0, 1, 2]), study.isel(config=[2, 3], seed=[0]), study.isel(config=[3], seed=[1])]
    for order in parts, [study.isel(stream=slice(5)), study.isel(stream=slice(3, None)).transpose()]:
        joined = merge(order)
        assert set(joined.variables) == set(study.variables)
        for name in study.variables:
            np.testing.assert_array_equal(joined[name], study[name], name)
    gaps = merge([study.isel(config=[0], seed=[0]), study.isel(config=[1], seed=[1])])
    assert gaps.status[0].values.tolist() == [["ok", "pending"], ["pending", "ok"]]


def test_merging_runs_of_other_shapes_and_a_finished_cell_over_a_failed_one(tmp_path):
    sea, led = Stream.generate("sea", rows=90), Stream.generate("led", rows=50, drifts=[20])
    first, second = quick({"sea": sea}, LEARNERS), quick({"led": led, "SEA": sea}, "sgd", probabilities=True)
    first["status"] = first.status.where(first.learner != "sgd", "failed")
    with pytest.warns(UserWarning, match="'SEA' of run 2 is the same stream as 'sea'"):
        joined = merge([first, second])
    assert joined.status[..., 0].values.tolist() == [["ok"] * 4, ["pending"] * 3 + ["ok"]]
    assert joined.auc[0, 3, 0] == second.auc[1, 0, 0]
    assert joined.class_names[0].values.tolist() == second.class_names[1].values.tolist()
    joined.to_netcdf(tmp_path / "results.nc", engine="h5netcdf")
    xr.testing.assert_equal(load(tmp_path).accuracy, joined.accuracy)
    assert "pending" in str(rank(joined, "kappa"))


@pytest.mark.parametrize(
    ("options", "periods", "message"),
    [
        ({"rows": 60}, 100, "different data under the name 's'"),
        ({"rows": 50, "delay": 3}, 100, "scored 's' with delay = 0 and 3"),
        ({"rows": 50}, 10, "periods = 100 and run 2 has periods = 10"),
    ],
)
@pytest.mark.parametrize("seed", [0, 1])
def test_what_cannot_be_merged(options, periods, message, seed):
    first = quick({"s": Stream.generate("sea", rows=50)}, "sgd")
    with pytest.raises(InputError, match=message):
        merge([first, quick({"s": Stream.generate("sea", **options)}, "knn", periods=periods, seeds=seed)])


def test_a_corrected_learner_replaces_its_older_cells():
    new = quick(Stream.generate("sea", rows=50), "ht")
    old = new.assign_coords(learner_version=("config", ["1"])).assign(accuracy=new.accuracy * 0)
    with pytest.warns(UserWarning, match="corrected"):
        assert merge([old, new]).accuracy.item() == new.accuracy.item()


def test_a_table_for_print(study):
    ranking = rank(study, by="learner", select="hindsight")
    text = ranking.render(
        "latex", True, names={"knn": "k&NN", "led": "LED"}, reference="sgd", caption="50%", label="t:a"
    )
    table = best(study).groupby("data_set").mean().transpose("learner", ...).to_pandas()
    wins = (table.loc["knn"] > table.loc["sgd"]).sum()
    assert all(part in text for part in (r"k\&NN", r"\caption{50\%}", r"\label{t:a}", f"{wins}/0/{4 - wins}"))
    assert re.search(rf"\n  LED .*\\textbf{{{100 * table.led.max():.2f} \$\\pm", text)
    assert "k=9" in ranking.render(settings=True).partition("Settings\n")[2]
    for options in {"names": {"kNN": "x"}}, {"reference": "ht"}, {"label": "a}b"}:
        with pytest.raises(InputError):
            ranking.render("latex", **options)


@pytest.fixture(scope="module")
def wide():
    streams = {f"{HOSTILE} stream {i}": Stream.generate("rbf", rows=30, centres=5 + i) for i in range(45)}
    grid = Grid("knn", k=range(1, 5), window=[9, 99]) + Grid(
        "rpl", neurons=[2, 3], loss=["log", "squared"], scale=["none", "minmax"]
    )
    return quick(streams, grid, seeds=[0, 1], periods=2)


@pytest.mark.slow
@pytest.mark.parametrize("columns", [60, 80, 200])
def test_tables_fit_the_terminal(wide, columns, monkeypatch):
    monkeypatch.setenv("COLUMNS", str(columns))
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    ranking = rank(wide, top=12)
    text = ranking.render(settings=True)
    assert max(map(len, text.splitlines())) <= columns
    assert all(f"{100 * score:.2f}" in text for score in ranking.across.to_numpy().ravel().round(13))


@pytest.mark.slow
def test_tables_fit_the_page(wide, study, tmp_path):
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex on PATH")
    tables = [rank(wide, top=12).render("latex", True), rank(wide, by="learner").render("latex", True, settings=True)]
    tables.append(rank(study, by="learner", group="delay").render("latex", reference="sgd", caption=HOSTILE, label="t"))
    preamble = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    (tmp_path / "paper.tex").write_text("\n".join([preamble, "\n\\clearpage\n".join(tables), r"\end{document}"]))
    done = subprocess.run(["pdflatex", "-halt-on-error", "paper"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-2000:]
    assert not re.findall("Overfull.*|Float too large.*", done.stdout)


def test_sliding_and_fading_scores_are_those_of_the_rows():
    results = quick(stream := Stream.generate("sea", rows=300), Grid("knn", k=1), periods=300)
    right, y = results.period_accuracy.values.ravel(), np.array(stream.load().y)
    sliding = [right[max(0, t - 49) : t + 1].mean() for t in range(300)]
    np.testing.assert_allclose(curves(plots.over_time(results, window=50))[0], np.c_[1:301, 100 * np.array(sliding)])
    weights = 0.95 ** np.arange(299, -1, -1)
    recalls = [np.average(right[y == k], weights=weights[y == k]) for k in (0, 1)]
    assert curves(plots.over_time(results, metric="g_mean", fading=0.95))[0][-1, 1] == pytest.approx(
        100 * np.prod(recalls) ** 0.5
    )
    with pytest.raises(InputError, match="periods = 30"):
        plots.over_time(quick(stream, "knn", periods=3), window=10)


def test_the_score_against_the_share_of_labels(study, tmp_path):
    figure = plots.by_condition(study, select="hindsight", where={"delay": 0})
    assert [axes.get_title() for axes in figure.axes] == DATA_SETS
    first = figure.legends[0].get_texts()[0].get_text()
    scores = best(study).sel(learner=first, stream=(study.data_set == "rbf") & (study.delay == 0))
    np.testing.assert_allclose(curves(figure, 1)[0], np.c_[[0.1, 1], 100 * scores])
    plots.save(figure, tmp_path / "labels.svg", width="column")
    assert 'width="244.8pt"' in (tmp_path / "labels.svg").read_text()
    assert figure.get_figwidth() == 7.5


def test_notebooks_get_tables(results):
    for shown in rank(results), Grid("knn", k=[1, 2]), Stream("<script>.csv", delay=3):
        assert "<table" in shown._repr_html_()
        assert "<script>" not in shown._repr_html_()


@pytest.mark.slow
def test_the_commands_join_runs(study, tmp_path):
    for name, configs in ("a.nc", [0, 1]), ("b.nc", [2, 3]):
        study.isel(config=configs).to_netcdf(tmp_path / name, engine="h5netcdf")
    done = command("rank", "a.nc", "b.nc", "--by=learner", "--where=labelled=0.1", "--name=sgd=SGD", cwd=tmp_path)
    assert done.stdout == rank(study, by="learner", where={"labelled": 0.1}).render(names={"sgd": "SGD"}) + "\n"
    assert command("report", "a.nc", "b.nc", "--where=data_set=sea", cwd=tmp_path).returncode == 0
    assert "naive-bayes" in (tmp_path / "report.html").read_text()


def test_a_models_score_beside_the_baselines():
    y, predicted = np.array([0, 0, -1, 1, 1, 0]), np.array([0, 1, 1, 1, 1, 0])
    rows = MatchedRows(np.empty((6, 0)), y.astype(np.int32), None, np.empty((6, 0)))
    encoder = Encoder(Schema((), ("a", "b", "c")), list("abc"))
    lines = [line.split() for line in summary(rows, predicted, encoder, True).splitlines()]
    assert lines[2] == ["80.00", "60.00", "60.00", "accuracy"]
    assert lines[-1] == ["100.00", "50.00", "0.00", "recall", "of", "b", "(2", "rows)"]


@pytest.mark.slow
def test_the_dry_run_asks_for_little_memory_on_a_small_stream(tmp_path):
    sweep = 'streams.a = { generator = "agrawal", rows = 3000 }\ngrid = [{ learner = ["arf", "srp", "ht-knn"] }]'
    (tmp_path / "s.toml").write_text(sweep)
    assert (
        400
        < float(re.search(r"Memory +([\d.]+) MB", command("run", "s.toml", "--dry-run", cwd=tmp_path).stdout)[1])
        < 600
    )
