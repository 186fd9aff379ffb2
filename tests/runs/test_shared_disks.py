"""What shared file systems do: stale handles, other clocks, and quotas on the number of files."""

import builtins
import errno
import io
import json
import os
import subprocess
import sys
import time
import zipfile
from collections import Counter
from dataclasses import asdict

import pytest

from cluster import files
from orchestrator.runs.monitoring.activity import Activity, live_activity
from orchestrator.runs.status import read_status
from orchestrator.store import packs
from orchestrator.store.folder import RunFolder
from orchestrator.store.parts import Part
from streamsweep import Grid, load
from tests.runs.support import SEA, assert_same_scores, quick

GRID = Grid("knn", k=[1, 3])


class Killed(BaseException):
    pass


def filled(path, parts):
    folder = RunFolder(path)
    folder.parts.mkdir()
    for i in range(parts):
        (folder.parts / f"c-{i:06}.npz").write_bytes(Part.failure("c", [str(i)], "cpu", "error").to_bytes())
    return folder


def keys(folder):
    return sorted(int(part.keys[0]) for part in folder.read_parts({"c"}))


def test_a_stale_handle_fails_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(packs, "MOST_LOOSE", 1)
    monkeypatch.setattr(files, "_RETRY_PAUSES", (0,) * 6)
    expected, tries = quick(SEA, GRID, seeds=[0, 1]), Counter()

    def stale_at_first(function):
        def call(path, *args, **options):
            if str(path).startswith(str(tmp_path)) and not str(path).endswith(".tmp"):
                tries[function, str(path)] += 1
                if tries[function, str(path)] % 2:
                    raise OSError(errno.ESTALE, "Stale file handle")
            return function(path, *args, **options)

        return call

    with monkeypatch.context() as patch:
        for module, name in (io, "open"), (builtins, "open"), (os, "listdir"):
            patch.setattr(module, name, stale_at_first(getattr(module, name)))
        quick(SEA, GRID, out=tmp_path)
        found = quick(SEA, GRID, seeds=[0, 1], out=tmp_path)
        assert read_status(RunFolder(tmp_path)).done == 4
        assert_same_scores(load(tmp_path), expected)
    assert_same_scores(found, expected)
    assert not (tmp_path / "damaged").exists()


@pytest.mark.parametrize("wrong", [-86_400, 86_400])
def test_a_wrong_clock_shows_no_live_job_as_dead_and_deletes_no_live_file(tmp_path, monkeypatch, wrong):
    folder, now = RunFolder(tmp_path), time.time()
    folder.activity.mkdir()
    (path := folder.activity / "a.json").write_text(json.dumps(asdict(Activity("far", 1, "s", 0, 1, 1.0, None))))
    (writing := tmp_path / f".part.{'0' * 32}.tmp").touch()
    monkeypatch.setattr(time, "time", lambda: now + wrong)
    folder.remove_abandoned()
    assert (len(live_activity(folder)), writing.exists()) == (1, True)
    os.utime(path, (now - 999, now - 999))  # dead, or stamped by its own wrong clock
    assert (len(live_activity(folder)), len(live_activity(folder, {"s": 1}))) == (0, 1)


def test_packing_changes_no_result_and_the_run_goes_on(tmp_path, monkeypatch):
    before = quick(SEA, GRID, seeds=[0, 1], out=tmp_path)
    folder = RunFolder(tmp_path)
    monkeypatch.setattr(packs, "MOST_LOOSE", 2)
    folder.pack_parts()
    assert not list(folder.parts.glob("*.npz"))
    assert folder.fingerprint(folder.read_manifest()) == before.attrs["fingerprint"]
    folder.results.unlink()
    assert load(tmp_path).equals(before)
    assert quick(SEA, GRID, seeds=[0, 1, 2], out=tmp_path).sel(seed=[0, 1]).equals(before)


def test_the_files_stay_few_however_many_banks_there_are(tmp_path, monkeypatch):
    monkeypatch.setattr("orchestrator.store.folder.MOST_LOOSE", 3)
    monkeypatch.setattr(packs, "MOST_LOOSE", 3)
    monkeypatch.setattr(packs, "MOST_PACKS", 4)
    folder = filled(tmp_path, 0)
    for i in range(200):
        folder.add_part("c", Part.failure("c", [str(i)], "cpu", "error").to_bytes())
        assert len(os.listdir(folder.parts)) <= 8
    assert keys(folder) == list(range(200))
    (jobs := folder.jobs / "a").mkdir(parents=True)
    for name in [*(f"7_{i}.log" for i in range(1000)), "job.sh", "submission.json"]:
        (jobs / name).write_text(name)
    folder.pack_jobs()
    (pack,) = jobs.glob("*.zip")
    with zipfile.ZipFile(pack) as members:
        assert (len(members.namelist()), len(os.listdir(jobs)), (jobs / "job.sh").exists()) == (980, 23, True)


@pytest.mark.parametrize("step", range(16))
def test_a_kill_at_any_step_of_packing_loses_nothing(tmp_path, monkeypatch, step):
    folder, steps = filled(tmp_path, 7), iter(range(99))
    packs.pack(sorted(folder.parts.iterdir())[:2])

    def dying(function):
        def call(*args, **options):
            if next(steps) >= step:
                raise Killed
            return function(*args, **options)

        return call

    with monkeypatch.context() as patch:
        for owner, name in (os, "replace"), (os, "unlink"), (zipfile.ZipFile, "writestr"):
            patch.setattr(owner, name, dying(getattr(owner, name)))
        with pytest.raises(Killed) if step < 15 else open(os.devnull):
            packs.pack(sorted(folder.parts.iterdir()))
    assert keys(folder) == list(range(7))


def test_a_reader_finds_what_is_packed_under_its_hands(tmp_path):
    folder, found = filled(tmp_path, 9), []
    for part in folder.read_parts({"c"}):
        found.append(int(part.keys[0]))
        packs.pack(sorted(folder.parts.iterdir())[:4])
    assert sorted(found) == list(range(9))


def test_damage_to_one_member_of_a_pack_costs_only_that_one(tmp_path):
    folder = filled(tmp_path, 5)
    packs.pack(sorted(folder.parts.iterdir()))
    (path,) = folder.parts.iterdir()
    content = bytearray(path.read_bytes())
    content[100] ^= 1
    path.write_bytes(content)
    with pytest.warns(UserWarning, match="1 of the parts"):
        assert keys(folder) == [1, 2, 3, 4]
    assert keys(folder) == [1, 2, 3, 4]


@pytest.mark.slow
def test_processes_that_start_at_once_compile_each_kernel_once(tmp_path, monkeypatch, call):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "kernels"))
    code = "import streamsweep as s; s.run(s.Stream.generate('sea', rows=99), 'naive-bayes', workers=0, progress=False)"
    environment = os.environ | {"NUMBA_DEBUG_CACHE": "1"}
    processes = [
        subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True, env=environment)
        for _ in range(3)
    ]
    saved = [line for process in processes for line in process.communicate()[0].splitlines() if "data saved" in line]
    assert len(saved) == len(set(saved)) == len(list(tmp_path.rglob("*.nbc"))) > 0


def test_the_kernels_of_other_versions_can_be_cleared(tmp_path, monkeypatch, call):
    from learners.compiled.folders import own_kernels

    monkeypatch.setenv("NUMBA_CACHE_DIR", str(root := tmp_path / "kernels"))
    monkeypatch.setenv("STREAMSWEEP_CACHE", str(tmp_path / "cache"))
    for name in own_kernels(), "streamsweep-0.0.9/cpu", "another_program_12":
        (root / name).mkdir(parents=True)
        (root / name / "a.nbc").write_text("code")
    assert "kernels-0.0.9" in call("cache")[1]
    assert "Removed kernels-0.0.9" in call("cache", "clear")[1]
    assert sorted(os.listdir(root)) == ["another_program_12", own_kernels().parts[0]]
    call("cache", "clear", "kernels")
    assert os.listdir(root) == ["another_program_12"]
