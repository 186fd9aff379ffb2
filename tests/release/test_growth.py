"""Parameters and options can be added, and learners corrected, without losing what 0.1.0 stored."""

import gzip
import json
import shutil
from dataclasses import field, make_dataclass, replace
from pathlib import Path

import numpy as np
import pytest

from grids.identity import digest, setting_key, to_json
from learners.params import Param
from learners.registry import LEARNERS
from learners.schema import Schema
from orchestrator.evaluation.schedule import Schedule
from orchestrator.store.manifest import Manifest
from orchestrator.store.migrations import CORRECTIONS, upgrade_state
from streamsweep import Grid, InputError, Model, export, load, rank, run
from tests.release.store import STORED
from tests.support import build, command, drive, events, setting

FIRST_LEARNERS = {
    line.split()[1].rstrip(":")
    for line in Path(__file__).with_name("interface.txt").read_text().splitlines()
    if line.startswith("learner ")
}
CORRECTED = "Running 6 cells again, as their learners were corrected: naive-bayes fell back"


@pytest.fixture(autouse=True)
def _first_release(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED / "0.1.0", tmp_path / "copy"))


@pytest.fixture
def added(monkeypatch):
    """Every learner gets a new parameter, and the schedule a new option."""
    for name, learner in LEARNERS.items():
        if learner.params:
            params = (*learner.params, Param("novelty", int, 3, ""))
            monkeypatch.setitem(LEARNERS, name, replace(learner, params=params))
    longer = make_dataclass("Schedule", [("novelty", int, field(default=0))], bases=(Schedule,), frozen=True)
    for module in "runs.plan", "store.manifest":
        monkeypatch.setattr(f"orchestrator.{module}.Schedule", longer)


def test_cells_stay_found_when_a_parameter_and_an_option_are_added(added, capsys):
    results = run("sweep.toml", out="finished", workers=0)
    assert "12 cells, 6 to run." in (said := capsys.readouterr().err)
    assert CORRECTED in said
    assert "also holds" not in said
    assert 3 in results.base__novelty
    run("sweep.toml", out="paused", workers=0)
    assert "Resuming 5 cells" in capsys.readouterr().err


def test_a_new_parameter_counts_away_from_its_default(added):
    for learner, path in ("rpl", "novelty"), ("knn-f", "base__novelty"):
        assert len({setting_key(setting(learner, **{path: value})) for value in (3, 4)}) == 2


@pytest.mark.filterwarnings("ignore:.*trained before a correction")
def test_models_and_results_take_the_default_of_a_new_parameter(added):
    assert Model.load("models/6.npz").setting["base"]["novelty"] == 3
    assert export("finished/results.nc", learner="knn-f").setting["novelty"] == 3


@pytest.mark.parametrize("learner", sorted(FIRST_LEARNERS))
def test_every_first_learner_hashes_all_that_it_did(learner):
    line = next(one for one in Path(__file__).with_name("interface.txt").open() if f"learner {learner}:" in one)
    flat = {name: value for name, value in setting(learner).items() if not isinstance(value, dict)}
    known = {name: value for name, value in flat.items() if name == "learner" or f" {name}=" in line}
    assert setting_key(flat, version="1") == digest(f"{to_json(known)} 1")


def test_every_raised_version_says_what_it_corrected():
    raised = {(name, n) for name, learner in LEARNERS.items() for n in range(2, learner.version + 1)}
    assert raised == set(CORRECTIONS)


def test_old_results_load_and_rank_with_a_notice():
    notice = "The scores of 6 of 12 settings come from learners that have been corrected since: naive-bayes fell back"
    for source in "finished", "finished/results.nc":
        with pytest.warns(UserWarning, match=notice):
            results = load(source)
        assert (results.status == "ok").all()
    assert notice in rank(results).warnings[0]
    assert "corrected" not in " ".join(rank(results.sel(config=results.learner == "rpl")).warnings)
    assert notice in command("rank", "finished").stdout


@pytest.mark.slow
def test_a_later_correction_is_handled_alike(monkeypatch, capsys):
    run("sweep.toml", out="finished", workers=0, progress=False)
    export("finished", "new.npz", learner="knn-f")
    monkeypatch.setitem(LEARNERS, "knn", replace(LEARNERS["knn"], version=2))
    assert "1 of 12 settings" in rank("finished").warnings[0]
    with pytest.warns(UserWarning, match="trained before a correction: knn"):
        model = Model.load("new.npz")
    assert len(model.test_then_train("people.csv")) == 400
    model.save("newer.npz")
    run("sweep.toml", out="finished", workers=0)
    assert "Running 1 cell again, as their learners were corrected: knn" in capsys.readouterr().err
    monkeypatch.setitem(LEARNERS, "knn", replace(LEARNERS["knn"], version=1))
    with pytest.raises(InputError, match="newer version of knn"):
        Model.load("newer.npz")


def test_trees_that_had_stopped_grow_again():
    """The state is made as 0.1.0 left it: stage 3, with the statistics of the constant rows."""

    t = np.arange(2000)
    x, y, schema = np.where(t < 400, 0, t % 2 + t % 7 / 10)[:, None], t % 2, Schema.numeric(1, ("a", "b"))
    trees = setting("bagging", members=3)
    drive(bank := build([trees], schema), events(x[:150], y[:150]))
    (state,) = bank.get_state()
    state["base.nodes"][1:, 5] = 3
    upgraded = upgrade_state(state, trees, "1 1", "test")
    assert upgraded["base.nodes"][:, 5].tolist() == [1, 0, 0]
    assert upgraded["base.tables"].any(axis=(1, 2)).tolist() == [True, False, False]
    bank.set_state([upgraded])
    assert (drive(bank, events(x[400:], y[400:]))[-500:, 0] == y[-500:]).all()


def test_cells_that_were_stored_with_round_off_stay_found(monkeypatch, capsys):
    def sweep():
        stream = {"path": "people.csv", "labelled": 0.1 + 0.2}
        return run({"p": stream}, Grid("rpl", momentum=np.arange(0.1, 0.5, 0.1)), out="dusty", workers=0)

    with monkeypatch.context() as patch:  # as in 0.1.0
        patch.setattr("learners.params.plain_value", lambda value: float(value) if isinstance(value, float) else value)
        assert 0.3 not in sweep().momentum
    capsys.readouterr()
    for _ in range(2):
        assert sweep().momentum.values.tolist() == [0.1, 0.2, 0.3, 0.4]
        assert capsys.readouterr().err.strip().endswith("4 cells, 0 to run.")


def test_a_folder_from_a_newer_release_is_left_as_it_is():
    path = Path("finished/manifest.json.gz")
    assert Manifest.read(path).learner_versions[-2:] == ["1 1 1 1", "1"]
    path.write_bytes(newer := gzip.compress(json.dumps({"format_version": 99}).encode()))
    with pytest.raises(InputError, match="newer streamsweep"):
        run("sweep.toml", out="finished", workers=0, progress=False)
    assert path.read_bytes() == newer
