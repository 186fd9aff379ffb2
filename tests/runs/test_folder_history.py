"""A folder that several sweeps have run into."""

import numpy as np
import pytest

from streamsweep import Grid, load, rank
from tests.runs.support import SEA, assert_same_scores, quick
from tests.support import command


@pytest.mark.slow
def test_a_refined_grid_says_what_it_leaves_out_and_all_shows_it(tmp_path, capsys):
    quick(SEA, Grid("knn", k=[1, 5, 9]), out=tmp_path)
    quick(SEA, Grid("knn", k=[4, 5]), out=tmp_path, progress=True)
    assert "also holds results for 2 other settings, which results.nc will leave out" in capsys.readouterr().err
    assert load(tmp_path).k.values.tolist() == [4, 5]
    assert_same_scores(load(tmp_path, all=True), quick(SEA, Grid("knn", k=[4, 5, 1, 9])))
    assert command("rank", tmp_path, "--all").stdout.count("knn k=") == 4

    quick(SEA, Grid("knn", k=[1, 4, 5, 9, 11]), out=tmp_path, progress=True)
    assert "also holds" not in capsys.readouterr().err


def test_all_joins_streams_and_seeds_and_keeps_namesakes_apart(tmp_path, capsys):
    quick(SEA, Grid("knn"), out=tmp_path, seeds=[0, 1])
    quick({"sea": {"generator": "sea", "rows": 700}}, Grid("sgd"), out=tmp_path)
    quick(SEA, Grid("knn"), out=tmp_path, seeds=2, progress=True)
    assert "3 other combinations of stream and seed" in capsys.readouterr().err
    results = load(tmp_path, all=True)
    assert dict(zip(results.stream.values, results.stream_rows.values, strict=True)) == {"sea": 1500, "sea (2)": 700}
    done = results.status.sel(seed=[0, 1, 2]) == "ok"
    np.testing.assert_array_equal(done, [[[1, 1, 1], [0, 0, 0]], [[0, 0, 0], [1, 0, 0]]])
    assert len(rank(results).table) == 2


def test_sweeps_with_other_periods_are_named(tmp_path):
    for periods in 10, 20:
        quick(SEA, Grid("knn", k=periods), out=tmp_path, periods=periods)
    with pytest.warns(UserWarning, match="periods = 10 are left out"):
        assert load(tmp_path, all=True).k.values.tolist() == [20]


def test_round_off_makes_no_new_cell(tmp_path, capsys):
    results = quick(SEA, Grid("rpl", momentum=np.arange(0.1, 0.5, 0.1)), out=tmp_path)
    assert results.swap_dims(config="momentum").sel(momentum=0.3).status == "ok"
    quick(SEA, Grid("rpl", momentum=0.3), out=tmp_path, progress=True)
    assert "0 to run" in capsys.readouterr().err
