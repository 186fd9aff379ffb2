"""What a release stored of raw logs, for classes and for numbers, must open, whole, in this version."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

from streamsweep import Model, export, load, rank, run
from tests.release.logs import answers_after_feedback
from tests.release.store import STORED
from tests.release.test_stored import corrected, stored_results

pytestmark = pytest.mark.filterwarnings("ignore:The scores of", "ignore:.*trained before a correction")
# Another kind of processor may round differently, and so flip a prediction or two, or move a number's last digits.
ROUNDING = {"accuracy": {"atol": 2.5 / 250, "rtol": 0}, "rmse": {"rtol": 1e-3}}


@pytest.fixture(params=sorted(STORED.glob("*/*/log.csv")), ids=lambda path: "-".join(path.parts[-3:-1]))
def expected(request, tmp_path, monkeypatch):
    """A copy of one log's fixtures becomes the working folder."""
    monkeypatch.chdir(shutil.copytree(request.param.parent, tmp_path / "copy"))
    return json.loads(Path("expected.json").read_text())


def starts_of_uncorrected(first_rows):
    """The rows at which the banks began whose learners are still as they were."""
    stored = stored_results()
    unchanged = set(stored.learner.values) - set(stored.learner.values[corrected(stored)])
    return {row for one, row in first_rows.items() if one.bank.settings[0]["learner"] in unchanged}


def assert_same_answers(found, wanted):
    if isinstance(wanted[0], str):
        assert (np.array(found) != wanted).sum() <= 1
    else:
        np.testing.assert_allclose(found, wanted, **ROUNDING["rmse"])


def test_results_open_and_are_rebuilt_alike_from_the_parts(expected):
    stored = load("finished/results.nc")
    assert stored[expected["metric"]].values.ravel().tolist() == expected["scores"]
    assert len(rank("finished", top=99).table) == len(expected["scores"])
    Path("finished/results.nc").unlink()
    rebuilt = load("finished")
    for name in stored.variables:
        xr.testing.assert_allclose(rebuilt[name].variable, stored[name].variable, rtol=1e-12)


def test_the_folder_holds_its_sweep_and_all_its_cells(expected, first_rows):
    Path("sweep.toml").unlink()
    kept = ~corrected(stored_results())
    results = run("finished", workers=0, progress=False)
    assert not starts_of_uncorrected(first_rows)
    assert results[expected["metric"]].values.ravel()[kept].tolist() == np.array(expected["scores"])[kept].tolist()


def test_checkpoints_carry_on(expected, first_rows):
    metric = expected["metric"]
    kept = ~corrected(stored_results())
    scores = run("sweep.toml", out="paused", workers=0, progress=False)[metric].values.ravel()
    assert starts_of_uncorrected(first_rows) == {expected["paused_at"]}
    np.testing.assert_allclose(scores[kept], np.array(expected["scores"])[kept], **ROUNDING[metric])


def test_the_next_night_goes_on_from_the_kept_states(expected, first_rows):
    metric = expected["metric"]
    shutil.copy("later.csv", "log.csv")
    results = run("sweep.toml", out="finished", workers=0, progress=False)
    assert min(starts_of_uncorrected(first_rows)) > 250
    fresh = run("sweep.toml", workers=0, progress=False)
    np.testing.assert_allclose(results[metric], fresh[metric], **ROUNDING[metric])


def test_models_take_the_feedback_that_they_await_and_learn_on(expected):
    for config, answers in expected["answers"].items():
        assert_same_answers(answers_after_feedback(Model.load(f"models/{config}.npz")), answers)


def test_a_model_is_exported_as_it_was(expected):
    results = stored_results()
    for config in np.flatnonzero(~corrected(results)).tolist():
        assert_same_answers(answers_after_feedback(export(results, config=config)), expected["answers"][str(config)])
