import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from learners.errors import InputError
from orchestrator.streams import Stream, recipe_of

SEA = {"generator": "sea", "noise": 0}


def drift(before, after, **options):
    return Stream.generate("drift", before=before, after=after, **options)


def counting(start, rows, label):
    return pd.DataFrame({"n": np.arange(start, start + rows), "y": label})


def test_abrupt_drift_changes_the_rule_at_its_row():
    stream = drift(SEA, SEA | {"function": 4}, at=500, rows=1_000)
    data = stream.load(3)
    assert_array_equal(data.y, data.x[:, 0] + data.x[:, 1] > np.repeat([8, 9.5], 500))
    assert len(np.unique(data.x[:, 0])) == 1_000
    assert recipe_of(stream).drifts(data) == [500]
    assert data.content_hash != stream.load(4).content_hash


def test_gradual_drift_follows_a_sigmoid_and_uses_each_stream_in_order(small_chunks):
    data = drift(counting(0, 9_000, "a"), counting(10_000, 6_000, "b"), at=4_000, width=1_000).load()
    for start in range(2_500, 5_500, 500):
        chance = 1 / (1 + np.exp(-4 * (np.arange(start, start + 500) - 4_000) / 1_000))
        assert data.y[start : start + 500].mean() == pytest.approx(chance.mean(), abs=0.06)
    assert_array_equal(data.x[data.y == 1, 0], np.arange(10_000, 16_000))
    assert_array_equal(data.x[data.y == 0, 0], np.arange(data.rows - 6_000))


def test_a_stream_that_runs_out_during_the_change_gives_way():
    data = drift(counting(0, 95, "a"), counting(1_000, 500, "b"), at=100, width=100).load()
    assert np.bincount(data.y).tolist() == [95, 500]


def test_nested_drifts_are_recorded_and_survive_their_description():
    moons = {"generator": "moons"}
    inner = {"generator": "drift", "before": moons, "after": moons | {"swaps": [50]}, "at": 200, "width": 0}
    stream = drift(moons | {"swaps": [30, 900]}, inner, at=100, rows=1_000, imbalance=0.1)
    data = stream.load()
    assert recipe_of(stream).drifts(data) == [30, 100, 300, 350]
    assert data.y.mean() == pytest.approx(0.1, abs=0.03)
    assert recipe_of(json.loads(json.dumps(stream.options))).load().content_hash == data.content_hash
    assert_array_equal(stream.with_options(rows=320).load().x, data.x[:320])


def test_files_are_joined_by_name(tmp_path):
    (tmp_path / "a.csv").write_text("n,colour,y\n1,red,u\n2,blue,v\n")
    (tmp_path / "b.csv").write_text("colour,n,y\ngreen,3,w\nred,4,\n,5,u\n")
    data = recipe_of({"generator": "drift", "before": "a.csv", "after": "b.csv", "at": 2}, tmp_path).load()
    assert (data.schema.columns[1].categories, data.schema.classes) == (("blue", "red", "green"), ("u", "v", "w"))
    assert_array_equal(data.x, [[1, 1], [2, 0], [3, 2], [4, 1], [5, np.nan]])
    assert data.y.tolist() == [0, 1, 2, -1, 0]


@pytest.mark.parametrize(
    ("before", "after", "options", "message"),
    [
        (SEA, {"generator": "moons"}, {}, "before has 3 features and after has 2"),
        ({"generator": "rbf", "features": 24}, {"generator": "led"}, {}, "numeric in one stream and nominal"),
        (counting(0, 9, "a"), counting(0, 9, "a").rename(columns={"n": "m"}), {}, "'m' has no one match"),
        (SEA | {"rows": 3}, SEA, {}, "before has only 3 rows"),
        (SEA | {"delay": 3}, SEA, {}, "Move it out of before"),
        (SEA, None, {}, "needs after"),
        (SEA, SEA, {"at": 200_000, "rows": None}, "Set rows"),
        (counting(0, 9, "a"), counting(0, 9, "a"), {"imbalance": 0.1}, "needs two generators"),
    ],
)
def test_what_cannot_be_joined(before, after, options, message):
    with pytest.raises(InputError, match=message):
        drift(before, after, **{"at": 5, "rows": 10} | options).load()


def test_drift_points_can_be_given_for_any_stream():
    plain = Stream.from_frame(counting(0, 10, "a"))
    marked = plain.with_options(drifts=[7, 3, 10])
    assert (recipe_of(marked).drifts(marked.load()), marked.load().folder) == ([3, 7], plain.load().folder)


def test_variants_share_their_arrays():
    variants = recipe_of(Stream.generate("sea", rows=9, labelled=[0.1, 1], delay=[0, 50])).variants("s")
    assert list(variants) == [f"s labelled={share} delay={delay}" for share in ("0.1", "1") for delay in (0, 50)]
    assert [(s.labels["labelled"], s.labels["delay"]) for s in variants.values()] == [
        (0.1, 0),
        (0.1, 50),
        (1, 0),
        (1, 50),
    ]
    assert len({stream.load().folder for stream in variants.values()}) == 1
    assert list(recipe_of(Stream.generate("sea", labelled=[0.1], delay=[1, 2])).variants("s")) == [
        "s delay=1",
        "s delay=2",
    ]
    assert list(recipe_of(Stream.generate("sea", labelled=0.5)).variants("s")) == ["s"]
