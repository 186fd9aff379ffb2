import errno
import io
import os
import signal
import zipfile
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest
import xarray as xr

from learners.registry import LEARNERS
from learners.rpl.bank import RplBank
from orchestrator.evaluation.loop import Evaluation
from orchestrator.store.checkpoints import ARCHIVE, Checkpoint
from streamsweep import ClusterError, Grid, InputError, Stream, load
from tests.runs.support import CHAOTIC, Dawdling, assert_same_scores, quick, saved_row, started, wait_for
from tests.support import mixed_rows

LATE = {"late": Stream.generate("led", rows=900, labelled=0.8, delay=37)}
ONE_BANK = Grid("rpl", neurons=[10, 60], momentum=[0.3, 1], learning_rate=1.01)


class Killed(BaseException):
    """Like SIGKILL, it gives no chance to save."""


@contextmanager
def watching(kill_at=None):
    """The rows at which chunks start, the baselines' aside."""
    rows, step = [], Evaluation.step

    def spy(evaluation, until):
        if evaluation.bank.settings[0]["learner"] not in ("no-change", "majority", "mean"):
            if kill_at and evaluation.row >= kill_at:
                raise Killed
            rows.append(evaluation.row)
        step(evaluation, until)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Evaluation, "step", spy)
        yield rows


def killed(streams, grid, out, row=300, **options):
    with watching(kill_at=row), pytest.raises(Killed):
        quick(streams, grid, out=out, checkpoint_every=1e-9, **options)
    assert saved_row(out) >= row
    return saved_row(out)


def test_states_come_back_exactly_and_what_they_share_is_stored_once():
    shared, odd = np.random.default_rng(0).random(10_000), np.array([(1, 2.5)], [("a", "i2"), ("b", ">f4")])
    states = [
        {"shared": shared, "own": np.full((2, i % 3), i, np.uint64).T, "flag": np.array(i > 5)} for i in range(500)
    ]
    states[7] = {"odd": odd, "text": np.array(["é", "long"]), "scalar": np.float32(3)}
    content = Checkpoint("case", 5, "gpu", [str(i) for i in range(500)], np.arange(500.0), states).to_bytes()
    found = Checkpoint.read(io.BytesIO(content))
    assert (found.case, found.row, found.device, found.keys[499], found.seconds[499]) == ("case", 5, "gpu", "499", 499)
    for state, expected in zip(found.states, states, strict=True):
        assert state.keys() == expected.keys()
        for name, array in expected.items():
            np.testing.assert_array_equal(state[name], array, strict=True)
    assert len(content) < 2 * shared.nbytes
    assert len(zipfile.ZipFile(io.BytesIO(content)).namelist()) < 15


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in LEARNERS if name not in ("no-change", "majority", "mean")])
def test_every_learner_resumes_in_mid_stream_and_scores_as_if_unbroken(name, tmp_path):
    x, y, _ = mixed_rows(900)
    if "classification" not in LEARNERS[name].tasks:
        y = y + np.sin(np.arange(len(y)))
    stream = Stream.from_arrays(x, y, nominal=[4, 5], labelled=0.8, delay=37)
    row = killed(stream, Grid(name), tmp_path, row=300)
    with watching() as rows:
        found = quick(stream, Grid(name), out=tmp_path)
    assert rows[0] == row
    assert found.status.item() in ("ok", "diverged"), found.error.item()
    expected = quick(stream, Grid(name))
    if "elm" in name:  # whose shortcuts are exact only to round-off
        np.testing.assert_allclose(found.accuracy, expected.accuracy, atol=0.001)
    else:
        assert_same_scores(found, expected)
    assert not list(tmp_path.glob("checkpoints/*"))


@pytest.mark.slow
def test_checkpoints_are_picked_up_by_other_banks_and_seconds_add_up(tmp_path, client, monkeypatch):
    expected, row = quick(LATE, ONE_BANK), killed(LATE, ONE_BANK, tmp_path)
    (path,) = tmp_path.glob("checkpoints/*")
    saved = Checkpoint.read(path)
    path.write_bytes(Checkpoint(**vars(saved) | {"seconds": saved.seconds + 1000}).to_bytes())

    with watching() as rows:
        quick(LATE, Grid("rpl", neurons=60, momentum=1, learning_rate=1.01), out=tmp_path)
    assert rows[0] == row
    assert path.exists()  # for the settings that this grid lacks

    monkeypatch.setattr("orchestrator.runs.planning.packing.SHORTEST", 0)
    found = quick(LATE, ONE_BANK, out=tmp_path, client=client)
    assert_same_scores(found, expected)
    assert ((found.seconds > 1000) & (found.seconds < 1100)).all()
    assert not path.exists()


@pytest.mark.slow
def test_a_retried_failure_keeps_its_checkpoints(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(RplBank, "forecasts", None)
        assert quick(LATE, Grid("rpl"), out=tmp_path).status.item() == "failed"
    row = killed(LATE, Grid("rpl"), tmp_path, retry_failed=True)
    with watching() as rows:
        assert quick(LATE, Grid("rpl"), out=tmp_path, retry_failed=True).status.item() == "ok"
    assert rows[0] == row


@pytest.mark.parametrize("damage", ["cut short", "one byte"])
def test_a_damaged_checkpoint_is_set_aside_and_its_cells_start_over(tmp_path, damage):
    killed(LATE, ONE_BANK, tmp_path)
    (path,) = tmp_path.glob("checkpoints/*")
    content = bytearray(path.read_bytes())
    largest = max(zipfile.ZipFile(path).infolist(), key=lambda member: member.file_size)
    content[largest.header_offset + largest.file_size // 2] ^= 1
    path.write_bytes(content[: len(content) // 2] if damage == "cut short" else content)
    with pytest.warns(UserWarning, match="damaged"), watching() as rows:
        found = quick(LATE, ONE_BANK, out=tmp_path)
    assert rows[0] == 0
    assert_same_scores(found, quick(LATE, ONE_BANK))
    assert (tmp_path / "damaged" / path.name).exists()


@pytest.mark.slow
def test_a_checkpoint_of_a_newer_format_is_refused_and_kept(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        newer = replace(ARCHIVE.format, steps=(*ARCHIVE.format.steps, dict))
        patch.setattr("orchestrator.store.checkpoints.ARCHIVE", replace(ARCHIVE, format=newer))
        killed(LATE, ONE_BANK, tmp_path, row=1)
    with pytest.raises(InputError, match="newer streamsweep"):
        quick(LATE, ONE_BANK, out=tmp_path)
    assert list(tmp_path.glob("checkpoints/*"))


@pytest.mark.slow
def test_a_bank_that_cannot_save_still_finishes(monkeypatch, capsys):
    expected, states, unsavable = quick(LATE, ONE_BANK), RplBank.get_state, {"model": np.empty(0, object)}
    monkeypatch.setattr(RplBank, "get_state", lambda bank: [state | unsavable for state in states(bank)])
    assert_same_scores(quick(LATE, ONE_BANK, checkpoint_every=1e-9, progress=True), expected)
    assert "goes without checkpoints" in capsys.readouterr().err


@pytest.mark.slow
def test_a_cell_resumed_on_the_other_kind_of_device_is_mixed(pretend_gpu, monkeypatch, tmp_path):
    monkeypatch.setattr("orchestrator.runs.execution.execute.self_check", lambda banks: "")
    stream, grid = Stream.generate("sea", rows=300), Grid("rpl", neurons=10, learning_rate=0.001)
    killed(stream, grid, tmp_path, row=90, device="gpu")
    found = quick(stream, grid, out=tmp_path, device="cpu", checkpoint_every=1e-9)
    assert found.device.item() == "mixed"
    np.testing.assert_allclose(found.accuracy, quick(stream, grid, device="cpu").accuracy, atol=0.005)


@pytest.mark.parametrize("name", ["SIGTERM", "SIGUSR1", "SIGINT"])
def test_a_signal_saves_the_bank_and_then_ends_the_run(tmp_path, monkeypatch, name):
    number, forecasts = getattr(signal, name), RplBank.forecasts
    before = signal.getsignal(number)
    with monkeypatch.context() as patch:
        patch.setattr(RplBank, "forecasts", lambda *args: signal.raise_signal(number) or forecasts(*args))
        with pytest.raises(KeyboardInterrupt if name == "SIGINT" else SystemExit):
            quick(LATE, ONE_BANK, out=tmp_path)
    assert signal.getsignal(number) == before
    assert saved_row(tmp_path) > 0
    assert (xr.load_dataset(tmp_path / "results.nc").status == "pending").all()


@pytest.mark.parametrize("room", [pytest.param(3, marks=pytest.mark.slow), 6])
def test_a_full_disk_stops_the_run_and_damages_nothing(tmp_path, monkeypatch, room):
    expected, stored, fsync = quick(LATE, CHAOTIC), [], os.fsync

    def fill_up(descriptor):
        if len(stored) >= room:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        stored.append(fsync(descriptor))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fill_up)
        with pytest.raises(ClusterError, match=r"No space left on device.*Make room"):
            quick(LATE, CHAOTIC, out=tmp_path, checkpoint_every=1e-9)
    assert not list(tmp_path.rglob("*.tmp"))
    assert (load(tmp_path).status == "pending").all()
    assert_same_scores(quick(LATE, CHAOTIC, out=tmp_path), expected)
    assert not (tmp_path / "damaged").exists()


@pytest.mark.slow
@pytest.mark.usefixtures("plugins")
def test_a_worker_stopped_five_times_in_mid_stream_changes_nothing(tmp_path, monkeypatch):
    slow = Dawdling(tmp_path, monkeypatch, rows=12_000)
    with started("run", slow.sweep, "--out", slow.out, "--workers", 1, "--checkpoint-every", 0.5) as process:
        stopped = set()
        for how in (signal.SIGTERM, signal.SIGKILL, "while saving", signal.SIGKILL, signal.SIGTERM):
            worker = wait_for(lambda: {pid for pid, _ in slow.chunks()} - stopped).pop()
            row = saved_row(slow.out)
            wait_for(lambda row=row: saved_row(slow.out) > row)
            stopped.add(worker)
            if how == "while saving":
                slow.log.with_suffix(".log.die-while-saving").touch()
            else:
                os.kill(worker, how)
        output = process.communicate(timeout=180)[0]
    assert process.returncode == 0, output
    assert len({pid for pid, _ in slow.chunks()}) == 6
    assert slow.rows <= slow.rows_seen() < slow.rows + 3 * 1100  # SIGKILL loses only the rows since a checkpoint
    slow.assert_finished()


@pytest.mark.slow
@pytest.mark.usefixtures("plugins")
def test_sigterm_to_every_process_at_once_loses_no_row(tmp_path, monkeypatch):
    slow = Dawdling(tmp_path, monkeypatch, rows=4000)
    with started("run", slow.sweep, "--out", slow.out, "--workers", 1, start_new_session=True) as process:
        wait_for(lambda: slow.rows_seen() > 500)
        os.killpg(process.pid, signal.SIGTERM)
        output = process.communicate(timeout=180)[0]
    assert (process.returncode, "Traceback" in output) == (1, False), output
    assert saved_row(slow.out) == slow.rows_seen() < slow.rows
    quick(slow.sweep, out=slow.out)
    assert slow.rows_seen() == slow.rows
    slow.assert_finished()
