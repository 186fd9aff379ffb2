import csv
import io
import json
import re

import numpy as np
import pytest

from orchestrator.ranking.api import FORMATS
from orchestrator.ranking.settings import Settings
from orchestrator.ranking.tables import PrintedTable, as_latex, as_text, csv_text
from streamsweep import Grid, InputError, cube, rank
from tests.analysis.conftest import HOSTILE, quick, spoil
from tests.support import command


def warned(ranking, words):
    return [warning for warning in ranking.warnings if words in warning]


def test_learners_across_streams(results):
    ranking = rank(results, by="learner", select="hindsight")
    best = results.accuracy.mean("seed").groupby("learner").max().to_pandas().T
    np.testing.assert_allclose(ranking.across, best.loc[ranking.across.index])
    assert ranking.tests.average_ranks.to_dict() == best.rank(ascending=False).mean(axis=1).to_dict()
    assert ranking.tests.streams == 3  # and not 6, though there are two seeds
    assert warned(ranking, "Too few streams for a test: Wilcoxon-Holm needs at least 6")
    score, place = 100 * best.loc["rpl", "sea"], best.sea.rank(ascending=False)["rpl"]
    cell = rf"\\textbf{{{score:.2f} \$\\pm\$ [\d.]+ \({place:g}\)}}"
    assert re.search(rf"\n  sea +& +{cell} &", ranking.render("latex", across=True))


def test_many_learners_are_the_rows_of_a_latex_table():
    names = ["sgd", "knn", "ht", "sgd-f", "knn-f", "ht-f", "ht-knn", "ht-sgd", "lb-ht", "arf", "naive-bayes"]
    results = quick({name: {"generator": name, "rows": 50} for name in ("sea", "led")}, names)
    many, few = (rank(part, by="learner").render("latex", True) for part in (results, results.isel(config=range(5))))
    assert ("{tabular}{lrrrrr}" in many, f"{{tabular}}{{l{'r' * 7}}}" in few) == (True, True)


def test_a_folder_a_file_and_a_dataset_rank_alike(folder, results):
    assert len({str(rank(given, "macro_f1")) for given in (folder, folder / "results.nc", results)}) == 1


def test_settings_across_streams_are_chosen_on_the_prefixes(results):
    prefix = results.isel(period=[0, 1])
    scores = prefix.period_accuracy.weighted(prefix.period_rows).mean(["period", "seed"]).round(12).to_pandas()
    assert rank(results).best() == rank(results.sel(config=scores.rank(axis=1, ascending=False).mean().idxmin())).best()


SUBSETS = {
    "one cell": lambda r: r.isel(stream=0, config=1, seed=0),
    "one cell, unnamed": lambda r: r.isel(stream=0, seed=0, drop=True),
    "one period": lambda r: r.isel(period=3),
    "one class": lambda r: r.isel(label=0),
    "reversed": lambda r: r.isel(config=slice(None, None, -2), stream=[2, 0]).transpose(),
    "where": lambda r: r.where(r.neurons > 3, drop=True),
}


@pytest.mark.parametrize("subset", SUBSETS.values(), ids=SUBSETS)
def test_any_subset_ranks(results, subset):
    part = subset(results)
    for metric, by in (("accuracy", "setting"), ("kappa", "learner")):
        assert all(rank(part, metric, by=by).render(format) for format in FORMATS)
    first = rank(part, select="hindsight").table.iloc[0]
    cell = results.sel(config=first.config, stream=first.stream if "stream" in part.coords else "mixed")
    cell = cell.sel(seed=part.seed.values if "seed" in part.coords else 0, period=part.period.values)
    assert first.accuracy == pytest.approx(cell.period_accuracy.weighted(cell.period_rows).mean())


def test_one_row_and_one_class_beside_a_longer_stream():
    streams = {"row": (np.zeros((1, 1)), ["a"]), "class": (np.zeros((9, 1)), ["a"] * 9)}
    results = quick(streams, Grid("rpl", neurons=[2, 3]))
    ranking = rank(results)
    assert ranking.table["select"].tolist() == ["hindsight"] * 2 + ["prefix"] * 2
    assert warned(ranking, "chosen in hindsight on row: there is only one period")
    undefined = rank(results, "kappa_t")
    assert len(undefined.table) == 4
    assert warned(undefined, "No setting has a kappa_t on row, class")
    assert undefined.table.kappa_t.isna().all()
    assert all("nan" not in undefined.render(format) for format in FORMATS)


def test_cells_without_a_score_are_counted_and_never_help_a_setting(results):
    best = rank(results).table.query("stream == 'sea'").config.iloc[0]
    spoil(results, "failed", stream="sea", config=best, seed=3)
    spoil(results, "pending", stream="sea", config=12)
    spoil(results, "pending", stream="mixed")
    ranking = rank(results, top=100)
    sea = ranking.table.query("stream == 'sea'")
    assert (len(sea), sea.config.iloc[-1], sea.note.iloc[-1]) == (12, best, "1 of 2 seeds failed")
    assert sea[["failed_cells", "pending_cells"]].iloc[0].tolist() == [1, 2]
    assert all(words in str(ranking) for words in ("23 ok, 2 pending, 1 failed", "No setting has a score"))
    learners = rank(results, by="learner", select="online")
    assert learners.tests is None
    assert warned(learners, "for lack of a score: majority")
    assert "28 pending" in learners.render("latex", across=True).partition("\\end{table}")[0]


def test_a_run_that_has_not_begun(results):
    spoil(results, "pending", stream=results.stream)
    results["period_rows"] *= 0
    for options in ({}, {"by": "learner"}, {"select": "online"}):
        ranking = rank(results, **options)
        assert ranking.table.empty
        assert all("pending" in ranking.render(format) for format in FORMATS)
        assert all(ranking.render(format, across=True) for format in FORMATS)
    with pytest.raises(InputError, match="No setting has a score"):
        ranking.best()


def test_a_setting_that_diverges_after_it_was_chosen_still_counts(results):
    sea = results.sel(stream="sea")
    best = rank(sea).table.config[0]
    sea["status"] = sea.status.where(sea.config != best, "diverged")
    ranking = rank(sea)
    assert (ranking.table.config[0], ranking.table.note[0]) == (best, "2 of 2 seeds diverged")
    assert warned(ranking, "2 of 26 cells diverged")


def test_figures_around_drifts_are_better_when_lower(results):

    results = results.isel(stream=[0], config=[0, 1], seed=[0])
    for name in ("drift_loss", "drift_recovery", "drift_detection_delay", "missed_drifts", "false_alarms"):
        results[name] = results.accuracy.copy(data=[[[2.0], [1.0]]])
        assert rank(results, name).table.config.tolist() == [1, 0]


def test_no_better_than_no_change(results):
    runs = (np.random.default_rng(0).random((200, 2)), np.arange(200) // 25 % 2)
    assert warned(rank(quick(runs, Grid("rpl", learning_rate=0.001))), "no better than no-change")
    assert not warned(rank(results), "no better than no-change")


@pytest.fixture(scope="module")
def square():
    return quick((np.zeros((20, 1)), [0, 1] * 10), Grid("rpl", neurons=[2, 4, 8], momentum=[0, 0.5, 1]), periods=2)


@pytest.mark.parametrize(("winner", "edge"), [(0, "neurons=2"), (4, None), (8, "neurons=8"), (7, None)])
def test_edges_of_axes_but_not_the_limits_of_a_parameter(square, winner, edge):
    results = square.copy(deep=True)
    results["period_accuracy"][:] = 0.5
    results["period_accuracy"][0, winner] = 0.9
    if winner == 7:  # the neighbour is as good, so there is no sign that going further would help
        results["period_accuracy"][0, 4] = 0.9
        results = results.isel(config=slice(None, None, -1))
    assert [w.rpartition(": ")[2] for w in warned(rank(results), "edge")] == [f"{edge} on stream."] * bool(edge)


def test_a_parameter_that_changed_nothing(results):
    grid = Grid("rpl", activation=["relu", "rbf"], gamma=[1e6, 1e7], neurons=[4, 9])  # no such unit ever fires
    ranking = rank(quick({"sea": {"generator": "sea", "rows": 200}}, grid))
    assert warned(ranking, "changed nothing") == ["rpl: gamma changed nothing on sea."]
    assert not warned(rank(results), "changed nothing")


def test_values_of_any_type_tell_settings_apart():
    values = [None, 5, [1, 2], "auto", 0.5]
    settings = Settings([json.dumps({"learner": "mine", "depth": value}) for value in values])
    assert [settings.label(i).removeprefix("mine depth=") for i in range(5)] == ["null", "5", "[1, 2]", "auto", "0.5"]
    assert settings.line(1, "depth").tolist() == [4, 1]


def test_names_stay_text(results):
    ranking = rank(results, by="learner")
    assert HOSTILE in str(ranking)
    latex = ranking.render("latex")
    assert (
        r"=1+\textless{}script\textgreater{}alert(1)\textless{}/script\textgreater{}\&\_\%\$x\$\textbar{}{*}" in latex
    )
    assert r"=1+\<script\>alert(1)\</script\>\&\_%\$x\$\|\*" in ranking.render("markdown")
    for across in (False, True):
        streams = {row["stream"] for row in csv.DictReader(io.StringIO(ranking.render("csv", across)))}
        assert streams == {"mixed", "sea", f"'{HOSTILE}"}
    assert [csv_text(text) for text in ("-1", "+1.5", "-", "@a", "-a", "a=")] == ["-1", "+1.5", "-", "'@a", "'-a", "a="]
    table = PrintedTable("t", ["a", "b"], [["[1]\n\x1b\\x--y", "-1.50"]], "lr")
    assert r"{[}1{]}  \textbackslash{}x-{}-y & $-$1.50 \\" in as_latex([table], [])
    assert len(as_text([table], []).splitlines()) == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "kappa-t"}, "Did you mean 'kappa_t'"),
        ({"metric": "period_accuracy"}, "no metric"),
        ({"select": "other_streams"}, "Did you mean 'other-streams'"),
        ({"by": "stream"}, "by must be"),
        ({"top": 0}, "top must be"),
        ({"prefix": 20}, "prefix must be"),
    ],
)
def test_bad_options(results, options, message):
    with pytest.raises(InputError, match=message):
        rank(results, **options)


def test_what_is_not_results(results):
    for wrong in (results.accuracy, cube(results, "rpl"), results.isel(config=[]), results.where(results.neurons > 3)):
        with pytest.raises(InputError):
            rank(wrong)


@pytest.mark.slow
def test_the_command_keeps_warnings_out_of_csv(folder, results):
    done = command("rank", folder, "--format", "csv", "--by", "learner", "--select", "online", "--metric", "g_mean")
    assert done.stdout == rank(results, "g_mean", by="learner", select="online").render("csv") + "\n"
    assert "Warning: Too few streams" in done.stderr
