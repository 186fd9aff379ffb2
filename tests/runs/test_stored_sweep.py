"""A run folder holds its sweep and learners: carrying on from it, and verifying it, wherever it has moved."""

import shutil
import subprocess
import sys

import numpy as np
import pytest

from learners.plugins import KNOWN
from learners.plugins.source import importing_from
from streamsweep import Grid, InputError, Stream, load, verify
from tests.conftest import ROOT
from tests.runs.support import SEA, assert_same_scores, quick

LEARNER = """
from moved_helpers.rules import above

class Threshold:
    margin = 0

    def __init__(self, at=5.0, sizes=None):
        self.at = at

    def predict_one(self, x):
        return above(next(iter(x.values())), self.at + self.margin)

    def learn_one(self, x, y):
        pass
"""
SWEEP = """
seeds = [0, 1]
streams.rows = { path = "data/part-*.csv", delay = [0, 5] }
streams.mixed = { generator = "drift", before = { path = "data/part-1.csv" }, after = { path = "data/part-2.csv" }, at = 50 }
grid = [{ learner = "moved_learner:Threshold", at = [2, 6] }, { learner = "rpl", neurons = [10, 20] }]
"""  # noqa: E501
SCRIPT = """
import moved_learner
from moved_helpers import rules
from streamsweep import Grid, run

class Own(moved_learner.Threshold):
    def predict_one(self, x):
        return not rules.above(next(iter(x.values())), self.at)

moved_learner.Threshold.margin = 2
grid = Grid(Own, at=[3, 4], sizes=[[1, 2]]) + Grid(moved_learner.Threshold)
run("data/part-1.csv", grid, out="runs/a", workers=0, progress=False)
"""


def forget_learners():
    for name in [name for name in sys.modules if name.startswith("moved_")]:
        del sys.modules[name]
    for name in [name for name in KNOWN if name.startswith(("moved_", "__main__"))]:
        del KNOWN[name]


def write_rows(path, rows, seed=0):
    values = np.random.default_rng(seed).random((rows, 2)).round(3) * 10
    path.write_text("a,b,y\n" + "".join(f"{a},{b},{int(a > 5)}\n" for a, b in values))


def contents(folder):
    return {path: (path.is_file() and path.read_bytes(), path.stat().st_mtime_ns) for path in folder.rglob("*")}


def drop_a_part(folder):
    """Remove the cells of one bank, which is the largest part."""
    max((folder / "parts").iterdir(), key=lambda path: path.stat().st_size).unlink()


@pytest.fixture
def study(tmp_path):
    folder = tmp_path / "study"
    (folder / "data").mkdir(parents=True)
    (folder / "moved_helpers").mkdir()
    (folder / "moved_helpers/__init__.py").touch()
    (folder / "moved_helpers/rules.py").write_text("def above(value, bound):\n    return value > bound\n")
    (folder / "moved_learner.py").write_text(LEARNER)
    (folder / "unrelated.py").touch()
    (folder / "sweep.toml").write_text(SWEEP)
    for part in 1, 2:
        write_rows(folder / f"data/part-{part}.csv", 100, part)
    yield folder
    forget_learners()


@pytest.mark.filterwarnings("ignore:.* gives no probabilities")
def test_a_moved_study_carries_on_and_verifies_without_its_sweep_file_or_learners(study, tmp_path, call, computed):
    expected = quick(study / "sweep.toml", out=study / "runs/a").drop_vars("options")
    for name in "data", "runs":
        shutil.copytree(study / name, tmp_path / "elsewhere" / name)
    shutil.rmtree(study)
    forget_learners()
    folder = tmp_path / "elsewhere/runs/a"
    assert {path.name for path in folder.glob("code/**/*.py")} == {"moved_learner.py", "__init__.py", "rules.py"}
    for command in "run", "verify":
        status, _, errors = call(command, folder)
        assert (status, "moved_learner" in sys.modules) == (2, False)
        assert "holds code, that of moved_learner:Threshold" in errors
    before = contents(folder)
    status, output, _ = call("verify", folder, "--trust", "--cells=6", "--workers=0")
    assert (status, output.count("Threshold"), output.count("rpl")) == (0, 3, 3)
    assert output.startswith("Verified: a sample of 6 cells")
    assert contents(folder) == before
    assert "moved_learner" not in sys.modules
    cell = folder, "--stream=rows delay=5", "--learner=moved_learner:Threshold"
    status, _, errors = call("predictions", *cell)
    assert (status, "--trust" in errors, "moved_learner" in sys.modules) == (2, True, False)
    assert call("predictions", *cell, "--trust")[0] == 0
    assert call("predictions", *cell, "--out", tmp_path / "elsewhere/data/part-1.csv")[0] == 2
    assert call("export", folder, "--stream=mixed", "--learner=rpl")[0] == 0
    forget_learners()
    drop_a_part(folder)
    computed.clear()
    assert call("run", folder, "--trust", "--workers=0")[0] == 0
    assert len(computed) == 2
    assert_same_scores(load(folder).drop_vars("options"), expected)


@pytest.mark.slow
def test_the_learners_of_a_script_come_back_as_they_were_in_memory(study, tmp_path, call):
    (study / "script.py").write_text(SCRIPT)
    subprocess.run([sys.executable, "script.py"], cwd=study, check=True)
    expected = load(study / "runs/a").drop_vars("options")
    folder = shutil.move(study / "runs/a", tmp_path / "sent")
    shutil.move(study / "data/part-1.csv", folder)
    shutil.rmtree(study)
    assert verify(folder, trust=True, workers=1, progress=False)
    shutil.rmtree(folder / "parts")
    (folder / "results.nc").unlink()
    (tmp_path / "site.toml").write_text('scheduler = "slurm"\ncores = 1\nwalltime = "00:10:00"\njobs = 1\n')
    assert call("submit", folder, "--trust", "--cluster", "site.toml", "--dry-run")[0] == 0
    (submission,) = (folder / "jobs").iterdir()
    subprocess.run([sys.executable, "-m", "orchestrator.runs.batch", submission], cwd="/", check=True, timeout=300)
    assert_same_scores(load(folder).drop_vars("options"), expected)


@pytest.mark.slow
def test_a_class_that_was_changed_in_memory_keeps_its_cells(study, tmp_path, computed):
    with importing_from([study]):
        grid = Grid("moved_learner:Threshold", at=[2, 3])
    sys.modules["moved_learner"].Threshold.margin = 2
    expected = quick(SEA, grid, out=tmp_path / "run")
    forget_learners()
    computed.clear()
    assert_same_scores(quick(tmp_path / "run", trust=True), expected)
    assert not computed
    assert_same_scores(quick(tmp_path / "run", trust=True, out=tmp_path / "again"), expected)
    assert len(computed) == 2


def test_another_module_of_the_same_name_is_refused(study):
    quick(study / "sweep.toml", out=study / "run")
    forget_learners()
    (study / "moved_learner.py").write_text(LEARNER.replace("margin = 0", "margin = 100"))
    quick(study / "sweep.toml")
    with pytest.raises(InputError, match="differs from the run's own"):
        quick(study / "run", trust=True)


def test_code_with_a_secret_in_a_url_stays_out(study, capsys):
    (study / "moved_learner.py").write_text(LEARNER + '\n    source = "postgresql://ann:hunter2@db.example/x"\n')
    quick(study / "sweep.toml", out=study / "run", progress=True)
    assert "gets no copy of moved_learner.py" in capsys.readouterr().err
    assert not [path for path, (content, _) in contents(study / "run").items() if content and b"hunter2" in content]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("stream", "grid", "options"),
    [
        (SEA["sea"], Grid("rpl", neurons=[10, 20, 30, 40]), {"halving": {"keep": 1}, "probabilities": True}),
        ({"generator": "friedman", "rows": 300}, Grid("rpl", neurons=[10, 20]), {"intervals": 0.9, "periods": 7}),
    ],
)
def test_the_folder_has_the_whole_sweep(stream, grid, options, tmp_path, computed):
    expected = quick({"s": stream}, grid, seeds=[3, 1], out=tmp_path / "run", **options)
    computed.clear()
    found = quick(tmp_path / "run")
    assert (computed, found.attrs) == ([], expected.attrs)
    assert verify(tmp_path / "run", workers=0, progress=False)


@pytest.mark.slow
def test_a_growing_stream_verifies_on_its_old_rows_and_carries_on_with_the_new(tmp_path):
    write_rows(tmp_path / "log.csv", 100)
    quick(Stream(tmp_path / "log.csv", growing=True), Grid("rpl"), period_rows=50, out=tmp_path / "run")
    write_rows(tmp_path / "log.csv", 150)
    assert verify(tmp_path / "run", workers=0, progress=False)
    assert quick(tmp_path / "run").rows.item() == 150
    assert verify(tmp_path / "run", workers=0, progress=False)


def test_data_that_is_absent_or_has_changed(tmp_path, call):
    write_rows(tmp_path / "d.csv", 100)
    x = np.arange(200.0).reshape(100, 2)
    arrays = x, x[:, 0] % 3 == 0
    streams = {"file": Stream(tmp_path / "d.csv", delay=[0, 3]), "memory": Stream.from_arrays(*arrays, labelled=0.5)}
    quick(streams, Grid("rpl"), out="run")
    assert "The rows of 'memory' came from memory" in call("run", "run")[2]
    (tmp_path / "d.csv").rename("moved.csv")
    assert "Stream 'file delay=0' is neither at" in call("verify", "run")[2]
    status, output, _ = call("verify", "run", "--stream", "file=moved.csv", "--workers=0")
    assert (status, "Left out: The rows of 'memory'" in output) == (0, True)
    assert len(verify("run", data={"file": "moved.csv", "memory": arrays}, workers=0, progress=False).table) == 3
    write_rows(tmp_path / "d.csv", 100, seed=1)
    with pytest.raises(InputError, match="'file delay=0' is not what the run scored"):
        quick("run", data={"memory": arrays})
    assert "has no stream 'flie'" in call("run", "run", "--stream", "flie=d.csv")[2]


def test_verify_finds_an_edited_score_and_leaves_damage_alone(tmp_path, call):
    results = quick(SEA, Grid("rpl", neurons=[10, 20]), seeds=[0, 1], out="run")
    results["kappa"][0, 1, 0] += 0.001
    results.to_netcdf("run/results.nc", engine="h5netcdf")
    status, output, _ = call("verify", "run", "--workers=0")
    assert (status, output.split(",")[0]) == (1, "Not verified: 1 of a sample of 4 cells came out differently")
    assert verify("run", workers=0, progress=False).table["differ"].tolist() == [[], [], ["kappa"], []]
    (tmp_path / "run/results.nc").unlink()
    max((tmp_path / "run/parts").iterdir(), key=lambda path: path.stat().st_size).write_bytes(b"damaged")
    before = contents(tmp_path / "run")
    with pytest.warns(UserWarning, match="is damaged"):
        assert len(verify("run", workers=0, progress=False).table) == 2
    assert contents(tmp_path / "run") == before


@pytest.mark.parametrize("command", ["run", "verify"])
@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_a_folder_of_an_earlier_release_has_no_sweep(release, command, tmp_path, call):
    shutil.copytree(ROOT / "tests/release/stored" / release / "finished", tmp_path / "old")
    status, _, errors = call(command, "old")
    assert (status, "kept no sweep in its run folders. Run its sweep file or script once more" in errors) == (2, True)
