"""Nobody else on the machine gets in."""

import os
import stat

import psutil
import pytest

from orchestrator.streams.cache import cache_folder
from streamsweep import Grid, Stream
from tests.queues.test_slurm import assert_refuses_a_client_without_keys
from tests.runs.support import Dawdling, quick, started, wait_for


@pytest.mark.slow
@pytest.mark.usefixtures("plugins")
def test_every_port_of_a_local_run_demands_the_key(tmp_path, monkeypatch):
    slow = Dawdling(tmp_path, monkeypatch, rows=30_000)
    with started("run", slow.sweep, "--workers=1", "--out", slow.out) as process:
        wait_for(slow.rows_seen)
        own = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
        ports = [one.laddr for each in own for one in each.net_connections() if one.status == psutil.CONN_LISTEN]
        assert [port.ip for port in ports] == ["127.0.0.1"] * 2  # the scheduler's and the worker's
        for port in ports:
            assert_refuses_a_client_without_keys(port.port)


def test_copies_of_the_data_are_private(tmp_path, monkeypatch, call):
    monkeypatch.setenv("STREAMSWEEP_CACHE", str(tmp_path / "cache"))
    (earlier := cache_folder() / ("a" * 32)).mkdir(0o755, parents=True)
    (tmp_path / "d.csv").write_text("key,a,y\n" + "".join(f"k{t},{t},{t % 2}\n" for t in range(50)))
    (tmp_path / "s.toml").write_text('streams.d = { path = "d.csv", id = "key" }\ngrid = [{ learner = "knn" }]')
    (tmp_path / "site.toml").write_text('scheduler = "slurm"\nwalltime = "01:00:00"\ncores = 1')
    umask = os.umask(0o022)
    try:
        quick(Stream(tmp_path / "d.csv", id="key", growing=True), Grid("knn"), period_rows=10, out=tmp_path / "run")
        assert call("submit", "s.toml", "--cluster", "site.toml", "--out", "run", "--dry-run")[0] == 0
    finally:
        os.umask(umask)
    copies = [*cache_folder().rglob("*"), *tmp_path.glob("run/streams/**/*"), *tmp_path.glob("run/kept/*")]
    assert {earlier.name, "x.f64", "beside.arrow"} <= {path.name for path in copies}
    assert {"streams", "kept"} <= {path.parent.name for path in copies if "run" in path.parts}
    assert [path for path in copies if stat.S_IMODE(path.stat().st_mode) & 0o077] == []
    assert stat.S_IMODE((tmp_path / "run/results.nc").stat().st_mode) == 0o644
