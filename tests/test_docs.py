"""The manual's links lead somewhere, and its examples run."""

import re
import runpy
import subprocess
import sys
import tomllib

import pytest

from grids.grid import as_grid
from orchestrator.runs.sweep import Sweep
from tests.conftest import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_grids(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings], path
    for tables in map(tomllib.loads, blocks(page, "toml")):
        if "grid" in tables or "learner" in tables:
            assert len(as_grid(tables.get("grid", tables)))


@pytest.mark.parametrize("path", sorted((ROOT / "examples").glob("*.toml")), ids=lambda path: path.name)
def test_example_sweeps_are_valid(path):
    assert len(Sweep.read(path).grid) > 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("page", "words"), [("README.md", ["knn", "no-change"]), ("docs/own-learners.md", ["NearestMean", "lb-ht"])]
)
def test_a_pages_python_runs_as_a_script(tmp_path, page, words):
    (tmp_path / "page.py").write_text("\n".join(blocks(ROOT / page, "python")))
    done = subprocess.run([sys.executable, "page.py"], cwd=tmp_path, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    assert all(word in done.stdout for word in words), done.stdout
    assert "failed" not in done.stdout


@pytest.mark.slow
def test_the_optuna_example(capsys):
    study = runpy.run_path(ROOT / "examples/optuna_search.py")["study"]
    assert len(study.trials) == 128
    assert study.best_value > 0.8
    assert "After 128 trials" in capsys.readouterr().out
