"""What each released version stored must open, whole, in this one."""

import json
import shutil

import numpy as np
import pytest
import xarray as xr

from orchestrator.evaluation.loop import Evaluation
from streamsweep import Model, __version__, load, rank, run
from tests.release.store import STORED


@pytest.fixture(params=sorted(path.name for path in STORED.iterdir()))
def expected(request, tmp_path, monkeypatch):
    """A copy of one version's fixtures becomes the working folder."""
    monkeypatch.chdir(shutil.copytree(STORED / request.param, tmp_path / "copy"))
    with open("expected.json") as file:
        return json.load(file)


@pytest.fixture
def first_rows(monkeypatch):
    """The row at which each bank's first chunk starts."""
    rows, step = {}, Evaluation.step
    monkeypatch.setattr(Evaluation, "step", lambda one, until: (rows.setdefault(one, one.row), step(one, until)))
    return rows


def test_this_version_has_fixtures():
    assert (STORED / __version__).is_dir(), "run `python -m tests.release.store`"


def test_results_open_and_are_rebuilt_alike_from_the_parts(expected, tmp_path):
    stored = load("finished/results.nc")
    assert stored.accuracy.values.ravel().tolist() == expected["accuracy"]
    assert len(rank("finished", top=99).table) == len(expected["accuracy"])
    (tmp_path / "copy/finished/results.nc").unlink()
    rebuilt = load("finished")
    for name in stored.variables:
        xr.testing.assert_allclose(rebuilt[name].variable, stored[name].variable, rtol=1e-12)


def test_a_finished_sweep_has_nothing_to_run(expected, first_rows):
    results = run("sweep.toml", out="finished", workers=0, progress=False)
    assert results.accuracy.values.ravel().tolist() == expected["accuracy"]
    assert not first_rows


def test_checkpoints_carry_on(expected, first_rows):
    results = run("sweep.toml", out="paused", workers=0, progress=False)
    assert set(first_rows.values()) == {expected["paused_at"]}
    # Another kind of processor may round differently, and so flip a prediction or two of the 400.
    np.testing.assert_allclose(results.accuracy.values.ravel(), expected["accuracy"], atol=2.5 / 400, rtol=0)


def test_models_predict_and_learn_as_they_did(expected):
    for config, labels in expected["predictions"].items():
        found = Model.load(f"models/{config}.npz").test_then_train("people.csv")[: len(labels)]
        assert (found != list(labels)).sum() <= 1, config
