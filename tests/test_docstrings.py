"""The public names explain their arguments, with examples that run."""

import doctest
import inspect

import numpy as np
import pytest

import streamsweep
from orchestrator.report import plots
from tests.conftest import ROOT

PUBLIC = {name: getattr(streamsweep, name) for name in streamsweep.__all__}
DOCUMENTED = {name: value for name, value in PUBLIC.items() if name != "ClusterError"} | {"plots": plots}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The examples may use a finished run in runs/first, and its `results`."""
    folder, stream = tmp_path_factory.mktemp("examples"), streamsweep.Stream.generate("sea", rows=2000)
    streamsweep.run(stream, streamsweep.Grid("knn", k=[1, 9]), out=folder / "runs/first", workers=0, progress=False)
    return folder


@pytest.mark.parametrize("name", DOCUMENTED)
def test_the_example_runs_and_every_argument_is_named(name, folder, monkeypatch):
    monkeypatch.chdir(folder)
    value = DOCUMENTED[name]
    names = PUBLIC | vars(plots) | {"np": np, "results": streamsweep.load("runs/first")}
    examples = doctest.DocTestParser().get_doctest(inspect.getdoc(value), names, name, None, None)
    outcome = doctest.DocTestRunner().run(examples)
    assert outcome.attempted
    assert not outcome.failed
    if name not in ("plots", "InputError"):
        assert not [argument for argument in inspect.signature(value).parameters if argument not in value.__doc__]


def test_the_api_page_has_every_public_name():
    page = (ROOT / "docs/api.md").read_text()
    assert [name for name in streamsweep.__all__ if f"streamsweep.{name}\n" not in page] == []
