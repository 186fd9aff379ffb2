"""The manual's links lead somewhere, and its examples run."""

import json
import os
import pickle
import re
import runpy
import shlex
import subprocess
import sys
import tomllib
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import typer

from grids.grid import as_grid
from orchestrator.cli import app
from orchestrator.runs.planning.sweep import Sweep
from streamsweep import Stream, run
from tests.conftest import ROOT
from tests.support import own_cluster

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


SCRIPTS = [page for page in PAGES if page.stem != "tutorial" and blocks(page, "python")]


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


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_parse(page):
    commands = typer.main.get_command(app).commands
    for line in re.findall(r"^(?:uv run )?streamsweep (.*)", "".join(blocks(page, "sh")), re.MULTILINE):
        name, *args = shlex.split(line.partition(" > ")[0], comments=True)
        assert commands[name].make_context(name, args).command.name == name


@pytest.mark.slow
def test_the_tutorial(tmp_path):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}"}
    said = ""
    for language, text in blocks(ROOT / "docs/tutorial.md", r"(\w+)"):
        if language == "toml":
            (tmp_path / text.split()[1]).write_text(text)
            continue
        command = [sys.executable, "-c", text] if language == "python" else ["bash", "-e", "-c", text]
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=600)
        assert done.returncode == 0, done.stderr
        said += done.stdout + done.stderr
    assert all(words in said for words in ("192 cells, 192 to run", "288 cells, 96 to run", "--array=0-3"))
    assert all(words in said for words in ("250 new rows follow the 5,000", "Answered 3 rows"))
    assert "\\toprule" in (tmp_path / "table.tex").read_text()
    assert len((tmp_path / "predictions.csv").read_text().splitlines()) == 5001
    assert list(tmp_path.glob("runs/study/plots/*.pdf"))


@pytest.mark.slow
@pytest.mark.parametrize("page", SCRIPTS, ids=lambda page: page.name)
def test_a_pages_python_runs(page, tmp_path, monkeypatch):
    """With the files and variables that the pages take for granted."""
    code = "\n".join(blocks(page, "python"))
    monkeypatch.chdir(tmp_path)
    data = Stream.generate("sea", rows=300).load()
    X, y = np.array(data.x), np.where(data.y, "up", "down")
    frame = pd.DataFrame(X, columns=list("abc")).assign(id=range(300), outcome=y)
    frame.drop(columns="id").to_csv("weather.csv", index=False)
    Path("sweep.toml").write_text('streams.elec = "weather.csv"\ngrid = [{ learner = ["rpl", "sgd"] }]')
    given = {"X": X, "y": y, "frame": frame, "results": run("sweep.toml", workers=0, progress=False)}
    Path("page.py").write_text(code)
    with ExitStack() as stack:
        if "scheduler.json" in code:
            address = stack.enter_context(own_cluster()).scheduler_address
            Path("scheduler.json").write_text(json.dumps({"address": address}))
        script = "import pickle, runpy; runpy.run_path('page.py', pickle.load(open('given', 'rb')), '__main__')"
        Path("given").write_bytes(pickle.dumps(given))
        done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    assert "failed" not in done.stdout + done.stderr
    assert all(Path(name).stat().st_size for name in re.findall(r'"(\w+\.(?:pdf|tex))"', code))


def test_the_page_of_commands_is_current():
    command = ["-m", "typer", "orchestrator.cli", "utils", "docs", "--name", "streamsweep", "--title", "Commands"]
    made = subprocess.run([sys.executable, *command], capture_output=True, text=True, check=True).stdout
    assert (ROOT / "docs/commands.md").read_text().split() == made.split(), "see CONTRIBUTING.md"


@pytest.mark.slow
@pytest.mark.parametrize(("name", "words"), [("first.py", "Numbers: RMSE"), ("prototypes.py", "Prototypes")])
def test_an_example_runs(name, words, tmp_path):
    done = subprocess.run([sys.executable, ROOT / "examples" / name], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert words in done.stdout


@pytest.mark.slow
def test_the_optuna_example(capsys):
    study = runpy.run_path(ROOT / "examples/optuna_search.py")["study"]
    assert len(study.trials) == 128
    assert study.best_value > 0.8
    assert "After 128 trials" in capsys.readouterr().out
