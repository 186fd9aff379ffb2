import json
import os
import subprocess

import platformdirs
import pytest

from tests.runs.conftest import call, plugins  # noqa: F401

KERNELS = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_path("streamsweep") / "kernels"


@pytest.fixture
def site(tmp_path):
    """Writes a site file. Its jobs reuse this machine's compiled kernels."""

    def site(setup=(), **keys):
        keys = {"scheduler": "slurm", "walltime": "00:20:00", "cores": 1, "memory": "1GB", "interface": "lo"} | keys
        keys["setup"] = [f"export NUMBA_CACHE_DIR='{KERNELS}'", *setup]
        lines = [f"{name} = {json.dumps(value)}" for name, value in keys.items() if value is not None]
        (tmp_path / "site.toml").write_text("\n".join(lines))
        return tmp_path / "site.toml"

    return site


@pytest.fixture(scope="session")
def _slurm():
    """Only the Slurm of .ci/slurm will do: the tests must never queue jobs on a real site."""
    reason = "needs the test Slurm: run `.ci/slurm start DIR` and export SLURM_CONF=DIR/slurm.conf"
    try:
        with open(os.environ["SLURM_CONF"]) as file:
            if "ClusterName=streamsweep\n" not in file.read():
                pytest.skip(reason)
        subprocess.run(["sinfo"], check=True, capture_output=True, timeout=20)
    except (KeyError, OSError, subprocess.SubprocessError):
        pytest.skip(reason)
