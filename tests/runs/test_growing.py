"""A log that gains rows: each run does only the new ones, and gives what a fresh run would."""

import contextlib
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator.evaluation.loop import Evaluation
from orchestrator.store.folder import RunFolder
from streamsweep import Grid, InputError, Stream, export, load, merge, rank
from tests.runs.support import assert_same_scores, quick

GRID = [Grid("rpl", neurons=[5, 20]), Grid("ht", grace_period=20), Grid("knn"), Grid("drift-reset")]
_DATA = np.random.default_rng(0).random((900, 3)).round(3)
TEXT = "a,b,soil,y\n" + "".join(f"{a},{b},{'uv'[int(c > 0.5)]},{'pqr'[int(3 * a * b + c) % 3]}\n" for a, b, c in _DATA)
DECLARED = {"classes": ["p", "q", "r"], "categories": {"soil": ["u", "v"]}}


def lines(count):
    return "".join(TEXT.splitlines(True)[: count + 1])


@pytest.fixture
def again(tmp_path):
    def again(text=None, grid=GRID, path="log.csv", out="run", **options):
        if text is not None:
            (tmp_path / path).write_text(text)
        stream = Stream(tmp_path / path, growing=True, **options)
        return quick({"log": stream}, grid, period_rows=50, out=out and tmp_path / out, progress=True)

    return again


@pytest.fixture
def stepped(monkeypatch):
    """The first row of each chunk that a learner gets."""
    starts, step = [], Evaluation.step

    def noting(self, until=None):
        if self.bank.settings[0]["learner"] not in ("majority", "no-change"):
            starts.append(self.row)
        step(self, until)

    monkeypatch.setattr(Evaluation, "step", noting)
    return starts


class Killed(BaseException):
    pass


@pytest.mark.slow
@settings(max_examples=5)
@given(
    cuts=st.lists(st.tuples(st.integers(60, len(TEXT)), st.integers(0, 14)), min_size=1, max_size=3),
    labels=st.sampled_from([{}, {"delay": 70, "labelled": 0.5}, {"drifts": [400]}]),
    period_rows=st.sampled_from([37, 100, 2100]),
    probabilities=st.booleans(),
)
def test_any_cuts_and_kills_give_the_scores_of_a_fresh_run(cuts, labels, period_rows, probabilities):
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        log, add, left = Path(folder, "log.csv"), RunFolder._add, [0]
        stream = Stream(log, growing=True, **DECLARED, **labels)
        options = {"period_rows": period_rows, "probabilities": probabilities}

        def dying(*args, **options):
            path, left[0] = add(*args, **options), left[0] - 1
            if left[0] == 0:
                raise Killed
            return path

        patch.setattr(RunFolder, "_add", dying)
        for size, left[0] in sorted(cuts):
            log.write_text(TEXT[:size])
            with contextlib.suppress(Killed):
                quick(stream, GRID, out=Path(folder, "run"), checkpoint_every=1e-9 if size % 2 else 300, **options)
        left[0] = -1
        log.write_text(TEXT)
        assert_same_scores(quick(stream, GRID, out=Path(folder, "run"), **options), quick(stream, GRID, **options))


def test_only_new_rows_run_and_only_the_latest_states_stay(again, stepped, tmp_path, capsys):
    again(lines(300) + "0.5,0.")
    assert "waits for the next run" in capsys.readouterr().err
    kept, stepped[:] = len(list(tmp_path.glob("run/kept/*"))), []
    again(lines(420))
    assert (min(stepped), "120 new rows follow the 300" in capsys.readouterr().err) == (300, True)
    stepped.clear()
    grown = again(lines(420))
    assert (stepped, "also holds" in capsys.readouterr().err) == ([], False)
    assert len(list(tmp_path.glob("run/kept/*"))) == kept
    assert grown.period_rows.values.ravel().tolist() == [50] * 8 + [20]
    assert load(tmp_path / "run", all=True).stream.values.tolist() == ["log"]
    (tmp_path / "log.csv").write_text(TEXT)
    assert export(tmp_path / "run").rows == 420


@pytest.mark.slow
def test_files_added_to_a_pattern(again, stepped, tmp_path):
    (tmp_path / "day-9.csv").write_text(lines(300))
    again(path="day-*.csv")
    (tmp_path / "day-10.csv").write_text(lines(0) + TEXT[len(lines(300)) :])
    (tmp_path / "day-11.csv").write_text("a,b,so")
    stepped.clear()
    grown = again(path="day-*.csv")
    assert min(stepped) == 300
    assert grown.accuracy.equals(again(TEXT, out=None).accuracy)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda text: text.replace("\n0.6", "\n0.7", 1), "earlier rows have changed"),
        (lambda text: text + "1,1,u,new\n", "the class 'new' is new"),
        (lambda text: text + "1,1,w,p\n", "the category 'w' of 'soil' is new"),
        (lambda text: lines(200), "it has 200 rows where it had 300"),
    ],
    ids=range(4),
)
def test_any_other_change_starts_afresh_and_loses_nothing(change, said, again, stepped, capsys):
    again(lines(300))
    assert_same_scores(again(change(lines(400))), again(out=None))
    assert f"log: {said}" in capsys.readouterr().err
    stepped.clear()
    again(lines(400))
    assert min(stepped) == 300


@pytest.mark.slow
def test_a_mistyped_label_that_is_put_right_is_named_as_the_change(again, capsys):
    again(lines(300) + "1,1,u,P\n")
    again(lines(400))
    assert "log: the class 'P' is gone" in capsys.readouterr().err


@pytest.mark.slow
def test_what_is_declared_ahead_causes_no_fresh_start(again, stepped):
    declared = {"classes": [*"pqrs"], "categories": {"soil": [*"uvw"]}}
    again(lines(300), **declared)
    stepped.clear()
    again(lines(300) + "1,1,w,s\n", **declared)
    assert set(stepped) == {300}


def test_streams_of_different_lengths_share_a_length_of_period():
    streams = {"short": {"generator": "sea", "rows": 230}, "long": {"generator": "hyperplane", "rows": 900}}
    both = quick(streams, GRID[:2], period_rows=50, probabilities=True)
    alone = [quick({name: stream}, GRID[:2], period_rows=50, probabilities=True) for name, stream in streams.items()]
    assert both.period_rows.sel(stream="short").values.ravel().tolist() == [50] * 4 + [30] + [0] * 13
    assert merge(alone).period_accuracy.equals(both.period_accuracy)
    for metric in "accuracy", "auc":
        for select in "prefix", "hindsight":
            tables = [rank(one.sel(stream=["short"]), metric, select=select).table for one in (both, alone[0])]
            assert tables[0].equals(tables[1])


def test_the_dry_run_gives_the_disk_for_kept_states(tmp_path, call):
    (tmp_path / "log.csv").write_text(TEXT)
    sweep = (
        'streams.log = { path = "log.csv", growing = true }\nevaluation.period_rows = 50\ngrid = [{ learner = "knn" }]'
    )
    (tmp_path / "s.toml").write_text(sweep)
    assert "MB of disk for the kept states" in call("run", "s.toml", "--dry-run")[1]


@pytest.mark.parametrize(
    ("stream", "options", "message"),
    [
        ({}, {}, "Set period_rows"),
        ({"holdout": 0.1}, {"period_rows": 9}, "with holdout"),
        ({"normalize": True}, {"period_rows": 9}, "with normalize"),
        ({}, {"period_rows": 9, "periods": 9}, "both periods and period_rows"),
        ({}, {"period_rows": 9, "halving": True}, "halving needs"),
    ],
)
def test_what_cannot_grow_is_refused(stream, options, message):
    with pytest.raises(InputError, match=message):
        quick(Stream("log.csv", growing=True, **stream), "knn", **options)
