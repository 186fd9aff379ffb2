"""What each released version stored must open, whole, in this one."""

import json
import shutil
import warnings

import numpy as np
import pytest
import xarray as xr

from grids.identity import version_of
from streamsweep import Model, __version__, load, rank, run
from tests.release.store import STORED


@pytest.fixture(params=sorted(path.name for path in STORED.iterdir()))
def expected(request, tmp_path, monkeypatch):
    """A copy of one version's fixtures becomes the working folder."""
    monkeypatch.chdir(shutil.copytree(STORED / request.param, tmp_path / "copy"))
    with open("expected.json") as file:
        return json.load(file)


def corrected(results):
    """For each setting, whether its learner has been corrected since the results were stored."""
    return results.learner_version.values != [version_of(json.loads(text)) for text in results.setting.values]


def stored_results():
    with warnings.catch_warnings(action="ignore"):
        return load("finished/results.nc")


def test_a_release_has_fixtures():
    assert (STORED / __version__).is_dir() or ".dev" in __version__, "run `python -m tests.release.store`"


@pytest.mark.filterwarnings("ignore:The scores of")
def test_results_open_and_are_rebuilt_alike_from_the_parts(expected, tmp_path):
    stored = load("finished/results.nc")
    assert stored.accuracy.values.ravel().tolist() == expected["accuracy"]
    for results in "finished", xr.load_dataset("finished/results.nc"):
        assert len(rank(results, top=99).table) == len(expected["accuracy"])
    (tmp_path / "copy/finished/results.nc").unlink()
    rebuilt = load("finished")
    for name in stored.variables:
        xr.testing.assert_allclose(rebuilt[name].variable, stored[name].variable, rtol=1e-12)


def test_a_finished_sweep_runs_only_its_corrected_learners(expected, first_rows):
    again = corrected(stored := stored_results())
    results = run("sweep.toml", out="finished", workers=0, progress=False)
    assert {s["learner"] for one in first_rows for s in one.bank.settings} == set(stored.learner.values[again])
    assert results.accuracy.values.ravel()[~again].tolist() == np.array(expected["accuracy"])[~again].tolist()
    assert set(stored.variables) <= set(results.variables)
    assert not corrected(results).any()


def test_checkpoints_carry_on_unless_their_learner_was_corrected(expected, first_rows):
    again = corrected(stored := stored_results())
    results = run("sweep.toml", out="paused", workers=0, progress=False)
    for one, row in first_rows.items():
        assert row == (0 if one.bank.settings[0]["learner"] in stored.learner.values[again] else expected["paused_at"])
    fresh = run("sweep.toml", workers=0, progress=False).accuracy.values.ravel()
    # Another kind of processor may round differently, and so flip a prediction or two of the 400.
    wanted = np.where(again, fresh, expected["accuracy"])
    np.testing.assert_allclose(results.accuracy.values.ravel(), wanted, atol=2.5 / 400, rtol=0)


@pytest.mark.parametrize("sweep", sorted(STORED.glob("*/growing.toml")), ids=lambda path: path.parent.name)
def test_a_growing_stream_goes_on_from_its_kept_states(sweep, tmp_path, first_rows):
    copy = shutil.copytree(sweep.parent, tmp_path / "copy")
    (copy / sweep.name).write_text(sweep.read_text().replace("rows = 300", "rows = 400"))
    results = run(copy / sweep.name, out=copy / "growing", workers=0, progress=False)
    rows = {one.bank.settings[0]["learner"]: row for one, row in first_rows.items()}
    assert (rows["sgd"], rows["ht"]) == (300, 0 if sweep.parent.name == "0.2.0" else 300)  # whose trees were corrected
    assert results.period_hits.equals(run(copy / sweep.name, workers=0, progress=False).period_hits)


@pytest.mark.filterwarnings("ignore:.*trained before a correction")
def test_models_predict_and_learn_as_they_did(expected):
    """They were saved from a stream with hidden and late labels, and then given the plain file."""
    for config, labels in expected["predictions"].items():
        found = Model.load(f"models/{config}.npz").test_then_train("people.csv")[: len(labels)]
        assert (found != list(labels)).sum() <= 1, config
        model = Model.load(f"models/{config}.npz")
        likeliest = [model.classes[k] for k in model.predict_proba("people.csv").argmax(axis=1)]
        assert likeliest == model.predict("people.csv").tolist(), config
