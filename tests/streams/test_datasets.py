"""Named data sets, from a server of the test's own."""

import gzip
import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from learners.errors import InputError
from orchestrator.streams import Stream, recipe_of
from orchestrator.streams.cache import cache_folder
from orchestrator.streams.datasets import DATASETS, Dataset, dataset_path

TEXT = b"".join(b"%d,%d.5,%d\n" % (i % 2, i, i * i) for i in range(500))
PACKED = gzip.compress(TEXT)
FILES = {"good": PACKED, "wrong": gzip.compress(TEXT[:-14]), "page": b"<html>Pick a mirror", "short": PACKED[:900]}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        kind = self.path.split("/")[1]
        self.server.asked.append(self.path)
        content = FILES.get(kind, PACKED)
        self.send_response(404 if kind == "gone" else 200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content[:500] if kind == "cut" else content)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(command, monkeypatch):
    """Its `offer` makes 'elec' a small data set that lies at these addresses."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.url = [], f"http://127.0.0.1:{server.server_port}"

        def offer(*kinds, **check):
            check = check or {"sha256": hashlib.sha256(TEXT).hexdigest()}
            urls = tuple(f"{server.url}/{kind}" for kind in kinds)
            monkeypatch.setitem(DATASETS, "elec", Dataset("e.gz", urls, "By A. Donor.", options={"target": 0}, **check))

        server.offer = offer
        offer()
        monkeypatch.delenv("STREAMSWEEP_MIRROR", raising=False)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_a_data_set_is_fetched_once_and_credited(server, capsys):
    server.offer("cut", "good")
    data = recipe_of({"dataset": "elec", "rows": 3}).load()
    assert (data.x.tolist(), data.y.tolist()) == ([[0.5, 0], [1.5, 1], [2.5, 4]], [0, 1, 0])
    assert "Credit: By A. Donor." in data.notices
    assert "Downloading elec" in capsys.readouterr().err
    assert Stream.dataset("elec").load().rows == 500
    assert server.asked == ["/cut", "/good"]


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        ("cut", "the download failed.*Connection broken"),
        ("short", "damaged or cut short"),
        ("wrong", "not that of the data set"),
        ("page", "not that of the data set"),
        ("gone", "the download failed .404"),
    ],
)
def test_a_failed_download_leaves_nothing(server, kind, message):
    server.offer(kind)
    with pytest.raises(InputError, match=f"{message}.*save it as"):
        Stream.dataset("elec").load()
    assert list(cache_folder("datasets").iterdir()) == []


def test_a_data_set_without_a_checksum_is_checked_by_its_shape(server):
    server.offer("wrong", "good", shape=(500, 3))
    assert (Stream.dataset("elec").load().rows, server.asked) == (500, ["/wrong", "/good"])


def test_a_copy_put_there_by_hand_is_checked_and_a_spoilt_one_replaced(server):
    server.offer("good")
    cache_folder("datasets").mkdir(parents=True)
    dataset_path("elec").write_bytes(TEXT)
    assert (Stream.dataset("elec").load().rows, server.asked) == (500, [])
    dataset_path("elec").write_bytes(TEXT[:-14])
    assert (Stream.dataset("elec").load().rows, server.asked) == (500, ["/good"])


def test_a_mirror_and_the_cache_command(server, command, monkeypatch):
    server.offer("gone")
    monkeypatch.setenv("STREAMSWEEP_MIRROR", f"{server.url}/good/")
    status, output = command("cache", "fetch", "elec")
    assert (status, "By A. Donor." in output, server.asked) == (0, True, ["/good/e.gz"])
    command("cache", "clear")
    assert "e.gz (download)" in command("cache")[1]
    command("cache", "clear", "elec")
    assert list(cache_folder("datasets").iterdir()) == []


def test_an_unknown_name():
    with pytest.raises(InputError, match="Did you mean 'covt'"):
        Stream.dataset("covtype")
