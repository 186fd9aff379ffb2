"""What keeps CI honest."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.conftest import ROOT


@pytest.mark.slow
@pytest.mark.parametrize(("allowed", "status"), [(None, 0), ("", 1), ("a GPU", 1), ("a GPU|a teapot", 0)])
def test_a_skip_fails_unless_it_is_allowed(tmp_path, allowed, status):
    shutil.copy(ROOT / "tests/conftest.py", tmp_path)
    (tmp_path / "test_one.py").write_text("import pytest\ndef test_it(): pytest.skip('needs a teapot')\n")
    environment = {name: value for name, value in os.environ.items() if name != "STREAMSWEEP_TEST_MAY_SKIP"}
    if allowed is not None:
        environment["STREAMSWEEP_TEST_MAY_SKIP"] = allowed
    done = subprocess.run([sys.executable, "-m", "pytest"], cwd=tmp_path, env=environment, capture_output=True)
    assert done.returncode == status
