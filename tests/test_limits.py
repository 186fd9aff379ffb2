"""Input beyond a limit is refused at once, and input within the limits needs no more than the system gives."""

import itertools
import os
import subprocess
import sys

import numpy as np
import pytest

from cluster import files
from streamsweep import Grid, InputError, Stream, load, run


def nested(depth, members):
    table = {"learner": "ht"}
    for _ in range(depth):
        table = {"learner": "bagging", "members": members, "base": table}
    return table


def test_members_are_counted_through_all_levels():
    assert len(Grid(**nested(5, 10))) == len(Grid(**nested(40, 1))) == 1
    for table in nested(12, 10), nested(2, [2, 400]), {"learner": "ht", "leaf": nested(6, 10)}:
        with pytest.raises(InputError, match="members in all, and the limit is 100,000"):
            Grid(**table)


def grids_in_grids():
    grid = Grid("ht")
    for _ in range(600):
        grid = Grid("bagging", members=1, base=grid)


def drifts_in_drifts(depth):
    stream = Stream.generate("sea")
    for _ in range(depth):
        stream = Stream.generate("drift", before=Stream.generate("sea"), after=stream, at=2)
    return stream


def test_deep_nesting_in_python_is_refused():
    circle = []
    circle.append(circle)
    for make in (
        lambda: Grid(**nested(600, 1)),
        lambda: Grid("bagging", **{"base__" * 600 + "members": 1}),
        lambda: Grid("knn", k=circle),
        grids_in_grids,
        lambda: drifts_in_drifts(600),
    ):
        with pytest.raises(InputError, match="limit of 64 levels"):
            make()
    assert drifts_in_drifts(30).with_options(rows=100).load().rows == 100


@pytest.mark.parametrize(
    "text", ["{ base = " * 600 + "1" + " }" * 600, "[" * 600 + "]" * 600, "{ " + "a." * 600 + "a = 1 }"]
)
def test_deep_nesting_in_a_sweep_file_is_refused(tmp_path, text):
    (tmp_path / "deep.toml").write_text(f"grid = {text}")
    with pytest.raises(InputError, match=r"deep\.toml is nested deeper than the limit of 64 levels"):
        run(tmp_path / "deep.toml")


@pytest.mark.parametrize("values", [range(1, 10**12), itertools.count(1)])
def test_an_endless_axis_is_refused(values):
    with pytest.raises(InputError, match="more than 5,000,000 values"):
        Grid("knn", k=values)


@pytest.mark.parametrize("index", [200_000, 2_000_000_000, 10**40])
def test_a_huge_libsvm_index_names_the_limit(tmp_path, index):
    (tmp_path / "wide.svm").write_text(f"1 1:0.5 {index}:1\n0 2:0.5\n")
    with pytest.raises(InputError, match=r"by line 1, has at least .* features, and the limit is 100,000"):
        Stream(tmp_path / "wide.svm").load()


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (np.arange(0.1, 0.5, 0.1), [0.1, 0.2, 0.3, 0.4]),
        (np.arange(0.3, -0.01, -0.1), [0.3, 0.2, 0.1, 0]),
        (np.arange(0.1, 1, 0.1, dtype=np.float32), [n / 10 for n in range(1, 10)]),
        (np.arange(0.9, 0.9995, 0.001), [n / 1000 for n in range(900, 1000)]),
        (np.linspace(0, 1, 11), [n / 10 for n in range(11)]),
        ([0.1 + 0.2, 0.3, 1 / 3, 1e-20, 1 - 1e-12], [0.3, 1 / 3, 1e-20, 1 - 1e-12]),
    ],
)
def test_round_off_is_removed_and_nothing_else(values, expected):
    assert [setting["momentum"] for setting in Grid("rpl", momentum=values).settings()] == expected


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="needs ulimit")
def test_many_streams_and_parts_need_few_open_files(tmp_path):
    (tmp_path / "s.toml").write_text(
        'seeds = { from = 1, to = 150 }\nstreams.s = { generator = "sea", rows = 20 }\ngrid = [{ learner = "knn" }]\n'
        "evaluation.periods = 2"
    )
    script = 'ulimit -n 100 && "$0" -m streamsweep run s.toml --workers 1 && "$0" -m streamsweep cache'
    done = subprocess.run(["sh", "-c", script, sys.executable], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert (load(tmp_path / "runs/s").status == "ok").sum() == 150


def test_a_file_that_another_process_holds_open_is_replaced_once_it_is_free(tmp_path, monkeypatch):
    """As on Windows."""
    refusals, replace = [PermissionError(13, "Access is denied")] * 2, os.replace

    def refuse_twice(source, target):
        if refusals:
            raise refusals.pop()
        replace(source, target)

    monkeypatch.setattr(os, "replace", refuse_twice)
    files.write_atomically(tmp_path / "results.nc", b"new")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"new"]
