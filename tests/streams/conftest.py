import sys

import pytest

from orchestrator.cli import main
from orchestrator.streams import Stream
from tests.runs.conftest import call  # noqa: F401


@pytest.fixture
def read(tmp_path, monkeypatch):
    """Load text or bytes as a file, through a cache of this test's own."""
    monkeypatch.setenv("STREAMSWEEP_CACHE", str(tmp_path / "cache"))

    def read(content, **options):
        path = tmp_path / "table.dat"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return Stream(path, **options).load(0)

    return read


@pytest.fixture
def small_chunks(monkeypatch):
    """Make a file of a few hundred lines cross many chunk and block boundaries."""
    monkeypatch.setattr("orchestrator.streams.formats.rows.CHUNK", 64)
    monkeypatch.setattr("orchestrator.streams.formats.delimited._SAMPLE_CHARACTERS", 200)
    monkeypatch.setattr("orchestrator.streams.formats.delimited._AHEAD", 100)
    monkeypatch.setattr("orchestrator.streams.data.BLOCK_CELLS", 50)


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Run the command line in this process, with the cache of `read`. Returns the exit status and all it printed."""
    monkeypatch.setenv("STREAMSWEEP_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("warnings.formatwarning", sys.modules["warnings"].formatwarning)

    def command(*arguments):
        monkeypatch.setattr(sys, "argv", ["streamsweep", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, "".join(capsys.readouterr())

    return command
