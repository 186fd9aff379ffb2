"""Release 0.1.0 itself starts a sweep and is stopped, and today's code finishes it.

STREAMSWEEP_TEST_RELEASE names a folder that holds that release: `.ci/run` shows how to install it.
"""

import json
import os
import pickle
import signal
import subprocess
import sys
import warnings

import numpy as np
import pytest

from orchestrator.store.folder import RunFolder
from streamsweep import load, run
from tests.runs.support import saved_row, started, wait_for

SWEEP = """
streams.rbf = { generator = "rbf", rows = 12000, classes = 3, drift_speed = 0.0001, labelled = 0.9, delay = 5 }
grid = [
    { learner = "rpl", neurons = [1500, 3000], momentum = { from = 0.1, to = 1.0, step = 0.1 } },
    { learner = ["rpl-adaptive", "naive-bayes", "sgd", "sgd-f", "knn", "ht", "ht-knn"] },
    { learner = "knn-f", ratio = 20 },
    { learner = ["lb-ht", "lb-sgd-f", "arf"], members = 3 },
    { learner = "stacked", ensemble = { learner = "bagging", members = 3 } },
    { learner = ["os-elm", "ssoe-fp-elm"], neurons = 200 },
]
"""


@pytest.fixture
def release():
    """The environment in which Python finds release 0.1.0."""
    if not (folder := os.environ.get("STREAMSWEEP_TEST_RELEASE")):
        pytest.skip("needs release 0.1.0: set STREAMSWEEP_TEST_RELEASE to the folder that it is installed in")
    return os.environ | {"PYTHONPATH": folder}


@pytest.mark.slow
def test_a_sweep_that_the_first_release_began_is_finished(release, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sweep.toml").write_text(SWEEP)
    folder, arguments = RunFolder("run"), ("run", "sweep.toml", "--out=run", "--workers=0", "--checkpoint-every=0.05")
    with started(*arguments, env=release) as old:
        wait_for(lambda: len(list(folder.parts.glob("*.npz"))) > 6 and saved_row(folder.path), seconds=600)
        old.send_signal(signal.SIGTERM)
        assert old.wait(120) == 1
    with warnings.catch_warnings(action="ignore"):
        before = load("run")
    assert json.loads(before.versions)["streamsweep"] == "0.1.0"
    assert {"ok", "pending"} == set(before.status.values.ravel())

    after = run("sweep.toml", out="run", workers=0, progress=False)
    kept = (before.status == "ok").values.ravel() & (before.learner_version == after.learner_version).values
    assert kept.any()
    np.testing.assert_array_equal(after.seconds[0, kept], before.seconds[0, kept])  # so none of these ran again
    fresh = run("sweep.toml", workers=0, progress=False)
    np.testing.assert_array_equal(after.period_hits, fresh.period_hits)


PICKLING = """
import pickle
from streamsweep import Model
rows, labels = [{"a": t % 3, "b": "xy"[t % 2]} for t in range(40)], ["no", "yes"] * 20
models = [Model("ht"), Model("sklearn.linear_model:Perceptron")]
for row, label in zip(rows, labels):
    for model in models:
        model.learn_one(row, label)
open("models.pickle", "wb").write(pickle.dumps(models))
"""


@pytest.mark.slow
def test_models_that_the_first_release_pickled_go_on(release, tmp_path):
    subprocess.run([sys.executable, "-c", PICKLING], cwd=tmp_path, env=release, check=True)
    for model in pickle.loads((tmp_path / "models.pickle").read_bytes()):
        model.learn_one({"a": 1, "b": "z"}, "no")
        assert [model.predict_one({"a": 1, "b": b}) for b in "xy"] == ["no", "yes"]
