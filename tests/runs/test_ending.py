"""The screen with which a run ends, and what later commands take over from it."""

import re

import numpy as np
import pandas as pd
import pytest

from streamsweep import rank


@pytest.mark.slow
def test_a_run_ends_with_one_screen_and_says_nothing_twice(tmp_path, call):
    random = np.random.default_rng(0)
    bad = random.random(200) < 0.5
    columns = {"refund": bad * (1 + random.random(200)), "t": random.random(200), "y": np.where(bad, "bad", "ok")}
    pd.DataFrame(columns).to_csv(tmp_path / "leak.csv", index=False)
    (tmp_path / "s.toml").write_text(
        'streams = { leak = "leak.csv", sea = { generator = "sea", rows = 200, delay = [0, 5, 9] } }\n'
        'grid = [{ learner = "knn", k = [1, 3, 5] }, { learner = "knn", window = 9, named = "short" }]'
    )
    _, first, said = call("run", "s.toml", "--workers", "0", "--metric", "kappa")
    assert first.startswith("Best by kappa over 2 data sets")
    assert len(first.splitlines()) < 16
    assert "gives the class away" in first
    assert "gives the class away" in said
    assert "Too few streams" not in first
    _, second, said = call("run", "s.toml", "--workers", "0")
    assert first.startswith(second.rstrip())
    assert "Warning" not in second
    assert "gives the class away" not in said
    assert "other warning" in said

    assert "Across streams: kappa" in call("rank", "runs/s")[1]
    assert "Across streams: accuracy" in call("rank", "runs/s", "--metric", "accuracy")[1]
    assert "chosen by kappa" in call("export", "runs/s", "--stream", "leak")[2]
    assert "kappa" in rank("runs/s/results.nc").table
    assert "kappa" not in rank("runs/s", "accuracy").table
    (tmp_path / "look.toml").write_text('names = { short = "Brief" }')
    options = "--by=learner", "--look=look.toml", "--report=seconds,model_bytes", "--table=combined", "--no-baselines"
    assert re.search(r"model_bytes\nBrief .* k?B\nknn .*\nSettings", call("rank", "runs/s", *options)[1])
