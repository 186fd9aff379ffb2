"""One look for a study, the switches of its tables, and the example that uses them."""

import io
import re
import runpy
import shutil
import subprocess

import pandas as pd
import pytest

from orchestrator.ranking import symbols, tables
from orchestrator.report.saving import for_print
from streamsweep import Grid, InputError, Stream, merge, plots, rank, with_look
from tests.analysis.conftest import HOSTILE, quick
from tests.conftest import ROOT

NAMES = {"k5": "Five", "k1": HOSTILE, "led": "LED", "sea": "SEA", "accuracy": "Acc $"}


@pytest.fixture(scope="module")
def eight():
    grid = sum(Grid("knn", k=k).named(f"k{k}") for k in range(1, 9))
    streams = {name: Stream.generate(name, rows=120, labelled=[0.5, 1]) for name in ("sea", "led")}
    return quick(streams, grid, seeds=[0, 1], periods=4)


def legend(figure):
    (shown,) = figure.legends
    pairs = zip(shown.get_texts(), shown.legend_handles, strict=True)
    return {
        text.get_text(): (line.get_color(), line.get_marker()) for text, line in pairs if hasattr(line, "get_marker")
    }


def test_names_order_and_colours_are_the_same_everywhere(eight):
    results = with_look(eight, names=NAMES, colours={"k5": "red"})
    results = merge([results.isel(config=range(1, 8)), eight])
    lines = rank(results, by="learner").render(across=True).splitlines()
    assert lines[0] == "Across streams: Acc $ (%) and rank"
    assert lines[1].split()[:4] == ["learner", "LED", "SEA", "mean"]
    assert [line.split()[0] for line in lines[2:5]] == ["Five", HOSTILE, "k2"]
    shown = ["k8", "k5"]
    figures = [
        plots.over_time(results, "sea labelled=1", learners=shown),
        plots.by_condition(results.isel(config=[3, 6])),
        plots.pareto(results, "led labelled=1", learners=shown, x="model_bytes"),
    ]
    for entries in map(legend, figures):
        assert list(entries.items())[:2] == [("Five", ("red", "o")), ("k8", ("#882255", "*"))]
        assert "k2" not in entries
    assert r"Acc \$" in figures[0].axes[0].get_ylabel()
    narrowed = rank(results, by="learner", learners=shown).across
    assert narrowed.sort_index().equals(rank(results, by="learner").across.loc[["k5", "k8"]])


@pytest.mark.parametrize(
    ("look", "message"),
    [
        ({"names": {"k11": "x"}}, "'k11' to name"),
        ({"names": {"k1": r"\(\input{x}\)"}}, "is not known"),
        ({"names": {"k1": r"\(a_b_c\)"}}, "twice"),
        ({"order": "k1"}, "a list of learners"),
        ({"order": ["accuracy"]}, "to put in order"),
        ({"colours": {"k1": "rouge"}}, "is not known"),
    ],
)
def test_a_bad_look_is_refused(eight, look, message):
    with pytest.raises(InputError, match=message):
        with_look(eight, **look)


def test_a_look_serves_other_runs_and_is_merged(eight):
    first = with_look(eight.isel(config=[0]), names={"k1": "One", "rls": "RLS", "friedman": "F"}, order=["rls", "k1"])
    second = with_look(eight.isel(config=[1]), names={"k2": "Two"}, colours={"k2": "red"})
    assert {"One", "Two"} <= set(rank(merge([first, second]), by="learner").render(across=True).split())
    with pytest.warns(UserWarning, match="Did you mean 'accuracy'"):
        with_look(eight, names={"k1": "One", "acuracy": "Acc"})


def test_names_may_hold_symbols_and_formulas(eight):
    names = {"k1": r"\(k\)-NN", "k2": "λ≤2² $x$", "k3": "木", "sea": r"SEA\(_{\mathrm{a}} \le R^2\)"}
    results = with_look(eight.isel(config=range(3)), names=names)
    ranking = rank(results, by="learner")
    latex = ranking.render("latex", across=True)
    assert r"$k$-NN" in latex
    assert r"SEA$_{\mathrm{a}}\leq{R}^{2}$" in latex
    assert r"$\lambda$$\leq$2\textsuperscript{2} \$x\$" in latex
    assert "pdflatex cannot set 木." in latex
    for text in str(ranking), ranking._repr_html_():
        assert "k-NN" in text
        assert "SEA_a≤R²" in text
    figure = for_print(plots.critical_difference(results, learners=["k1", "k2"], test="wilcoxon"), "column")
    figure.draw_without_rendering()
    (axes,) = figure.axes
    assert any(text.get_text().startswith("$k$-NN") for text in axes.texts)
    assert all(0 <= x <= figure.bbox.width for text in axes.texts for x in text.get_window_extent().intervalx)
    assert axes.get_position().width > 0.5


def test_tables_explain_themselves_without_notes(eight):
    results = with_look(eight, names={"k": "K", "k1": "One"})
    results["partly"] = results.accuracy.where(results.data_set == "sea")
    ranking = rank(results, by="learner", report="partly")
    assert "partly (1 data set)" in ranking.render(table="combined")
    assert "K=1 " in ranking.render(table="settings")
    assert not re.search(r"\bp\b", ranking.render(table="accuracy", ranks=False, notes=False).split("\n\n")[0])
    assert "Wilcoxon p vs. One" in ranking.render(table="accuracy", reference="k1", notes=False)
    assert r"\caption{Across streams: accuracy (\%) and rank.}" in ranking.render("latex", table="accuracy")
    with pytest.raises(InputError, match="--reference"):
        ranking.render(table="ablation")


def test_every_table_is_also_csv(eight):
    ranking = rank(eight, by="learner", report="kappa")

    def read(table, **options):
        return pd.read_csv(io.StringIO(ranking.render("csv", table=table, baselines=False, **options)), index_col=0)

    means = ranking.across.mean(axis=1)
    assert read("combined").accuracy.to_dict() == pytest.approx(means.to_dict())
    assert read("kappa").kappa["k2"].mean() == pytest.approx(read("combined").kappa["k2"])
    assert read("ablation", reference="k1").change["k2"].mean() == pytest.approx(means["k2"] - means["k1"])
    assert read("data-sets").features.tolist() == [3, 3, 24, 24]
    assert set(read("settings").query("parameter == 'k'").value["k3"]) == {3}


@pytest.mark.slow
def test_every_character_that_passes_for_readable_compiles(tmp_path):
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex on PATH")
    known = [chr(code) for code in range(0xA1, 0x2C00) if not symbols.unreadable(symbols.escaped(chr(code)))]
    assert set("λ≤×−²ₐ₂ΩąŁ°½ℝ") <= set(known)
    table = tables.PrintedTable("All", ["x̂"], [["ŷ"]], "l", [" ".join(known)])
    preamble = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    (tmp_path / "all.tex").write_text(f"{preamble}{tables.as_latex([table], [])}\n\\end{{document}}", "utf-8")
    done = subprocess.run(
        ["pdflatex", "-draftmode", "-interaction=batchmode", "all"], cwd=tmp_path, capture_output=True
    )
    log = (tmp_path / "all.log").read_text(errors="replace")
    assert (re.findall("^!.*|Missing character.*", log, re.MULTILINE), done.returncode) == ([], 0)


def test_eight_learners_are_one_block_with_a_row_of_means(eight):
    ranking = rank(eight, by="learner")
    latex = ranking.render("latex", across=True)
    assert re.findall(r"begin\{tabular\}\{(\w+)\}", latex) == ["l" + "r" * 10]
    means = re.findall(r"\d+\.\d+", re.search(r"\\midrule\n  mean .*", latex)[0])
    assert means[:8] == [f"{100 * mean:.2f}" for mean in ranking.across.mean(axis=1).round(13)]
    bare = ranking.render("markdown", True, deviations=False, ranks=False, baselines=False, notes=False, digits=0)
    table = bare.split("\n\n")[1]
    assert not re.search(r"±|\(|baseline|rank|\d\.\d", table.partition("| p ")[0])
    assert "Friedman" not in bare.partition("Within")[0]


def test_the_table_of_data_sets(eight):
    header, sea, led = rank(eight).render(table="data-sets").splitlines()[1:4]
    assert re.split(r"  +", header)[:4] == ["data set", "rows", "features", "classes"]
    assert (sea.split()[:4], led.split()[:4]) == (["sea", "120", "3", "2"], ["led", "120", "24", "10"])
    assert "50 / 100" in sea
    assert sea.endswith(f"{100 * eight.majority_accuracy[:2].mean():.2f}")


def test_the_diagram_can_join_by_wilcoxon_holm():
    streams = {f"rbf{i}": Stream.generate("rbf", rows=10, centres=5 + i) for i in range(7)}
    results = quick(streams, sum(Grid("knn", k=k).named(f"k{k}") for k in (1, 2, 3)), periods=2)
    results["skill"] = results.accuracy * 0 + results.config
    for test, bars in ("nemenyi", 2), ("wilcoxon", 0):
        (axes,) = plots.critical_difference(results, metric="skill", test=test).axes
        assert sum(line.get_linewidth() == 3 for line in axes.lines) == bars


@pytest.mark.slow
def test_the_example_study_becomes_a_paper(tmp_path, monkeypatch):
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex on PATH")
    monkeypatch.chdir(shutil.copytree(ROOT / "examples/paper", tmp_path / "paper"))
    monkeypatch.syspath_prepend(tmp_path / "paper")
    runpy.run_path("study.py")["main"](rows=240, seeds=2, workers=0)
    for _ in range(2):
        done = subprocess.run(["pdflatex", "-halt-on-error", "paper"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-2000:]
    assert not re.findall("Overfull.*|Float too large.*|.*undefined.*", done.stdout)
    assert (tmp_path / "paper/out/accuracy.tex").read_text().count(r"\begin{tabular}") == 1
