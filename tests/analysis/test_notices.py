"""What the reader said is said again by `rank` and the report."""

import html

import numpy as np
import pandas as pd
import pytest

from streamsweep import Grid, Stream, load, merge, rank, report, run
from tests.analysis.conftest import quick
from tests.support import command

LEAK = "Column '<b>refund' alone gives the class away."


@pytest.fixture
def leak(tmp_path):
    random = np.random.default_rng(0)
    bad = random.random(200) < 0.5
    columns = {"<b>refund": bad * (1 + random.random(200)), "t": random.random(200), "y": np.where(bad, "bad", "ok")}
    pd.DataFrame(columns).to_csv(tmp_path / "leak.csv", index=False)
    return tmp_path / "leak.csv"


def said(results, **options):
    return [warning for warning in rank(results, **options).warnings if "eading" in warning]


@pytest.mark.slow
def test_run_rank_and_the_report_name_a_column_that_gives_the_class_away(leak, tmp_path):
    sweep, folder = tmp_path / "sweep.toml", tmp_path / "run"
    sweep.write_text('streams.leak = "leak.csv"\ngrid = [{ learner = "majority" }]')
    assert LEAK in command("run", sweep, "--out", folder, "--workers", 0).stderr
    leak.unlink()
    for options in (), ("--all",), ("--format", "csv"):
        done = command("rank", folder, *options)
        assert f"Reading leak: {LEAK}" in done.stdout + done.stderr
    page = report(folder / "results.nc", progress=False).read_text()
    assert "<b>refund" not in page
    assert f"Reading leak: {LEAK}" in html.unescape(page)


def test_the_conditions_of_a_study_share_one_warning(leak, tmp_path):
    streams = {"all": Stream(leak), "few": Stream(leak, labelled=0.5), "sea": Stream.generate("sea", rows=50)}
    quick(streams, Grid("majority"), out=tmp_path / "run")
    results = load(tmp_path / "run/results.nc")
    (warning,) = said(results)
    assert f"(2 of 2 conditions): {LEAK}" in warning
    assert said(results, where={"labelled": 0.5})[0].startswith("Reading few: ")
    assert not said(results.sel(stream="sea"))
    assert not said(results.drop_vars("reading_notices"))


def test_merged_results_keep_every_runs_notices(leak):
    results = quick({"leak": leak}, Grid("majority"))
    older, silent = results.drop_vars("reading_notices"), results.assign(reading_notices=("stream", [""]))
    other = quick({"sea": Stream.generate("sea", rows=50)}, Grid("majority"))
    assert said(merge([other, older, silent, results, results])) == said(results) != []


def test_many_notices_are_cut_short_but_never_a_suspicion(leak):
    results = quick({"leak": leak}, Grid("majority"))
    notices = ["Credit: someone.", *(f"Notice {n}." for n in range(13)), LEAK]
    first, second, third = said(results.assign(reading_notices=("stream", ["\n".join(notices)])))
    assert (first, second) == (f"Reading leak: {LEAK}", f"Reading leak: {' '.join(notices[1:11])}")
    assert "3 more" in third


def test_a_run_says_a_notice_once_for_all_conditions(leak, capsys):
    run({"leak": Stream(leak, delay=[0, 5])}, Grid("majority"), workers=0)
    assert capsys.readouterr().err.count(LEAK) == 1
