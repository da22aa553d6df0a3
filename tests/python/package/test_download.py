"""Downloads from a server on loopback that fails in the ways that slow hosts do."""

import gzip
import hashlib
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from shakeout.data import download

PART = 2 * download.CHUNK_BYTES
CONTENT = gzip.compress(random.Random(0).randbytes(10 * PART))
CHECKSUM = f"sha256:{hashlib.sha256(CONTENT).hexdigest()}"
FILE, PARTIAL = Path("set.gz"), Path("set.gz.partial")


class Handler(BaseHTTPRequestHandler):
    """Each request takes the next of the server's `plan`: a status, or a way to misbehave."""

    def do_GET(self):
        server = self.server
        step = server.plan.pop(0) if server.plan else "whole"
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        server.starts.append(start)
        if isinstance(step, int) or start >= len(CONTENT):
            return self.send_error(step if isinstance(step, int) else 416)
        start = 0 if step.startswith("no ranges") else start
        self.send_response(206 if start else 200)
        if start:
            self.send_header("Content-Range", f"bytes {start}-{len(CONTENT) - 1}/{len(CONTENT)}")
        if step == "encoding":
            self.send_header("Content-Encoding", "gzip")
        if step != "no length":
            self.send_header("Content-Length", len(CONTENT) - start)
        self.end_headers()
        body = CONTENT[::-1] if step == "wrong" else CONTENT[start:]
        self.wfile.write(body[:PART] if step.endswith(("cut", "stall")) else body)
        if step == "stall":
            self.rfile.read()
        return None


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(download, "PAUSE_SECONDS", (0, 0))
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.plan, server.starts = [], []
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def fetch(server, *plan):
    server.plan += plan
    download.download_file(f"http://127.0.0.1:{server.server_port}/set.gz", FILE, CHECKSUM)
    assert FILE.read_bytes() == CONTENT
    assert not PARTIAL.exists()
    return [start / PART for start in server.starts]


@pytest.mark.parametrize(
    ("plan", "starts"),
    [
        (["encoding"], [0]),
        (["no length"], [0]),
        ([503, 429], [0, 0, 0]),
        (["cut"] * 6, [0, 1, 2, 3, 4, 5, 6]),
        (["cut", 500, "cut", 502], [0, 1, 1, 2, 2]),
        (["cut", "no ranges"], [0, 1]),
    ],
)
def test_a_transfer_carries_on_where_it_broke(server, plan, starts, capsys):
    assert fetch(server, *plan) == starts
    assert f"{len(CONTENT) / 1000:.1f}/" in capsys.readouterr().err


def test_a_silent_server_is_asked_again(server, monkeypatch):
    monkeypatch.setattr(download, "TIMEOUT_SECONDS", 1)
    assert fetch(server, "stall")[-1] == 1


def test_a_later_call_resumes_one_that_gave_up(server):
    with pytest.raises(OSError, match=f"503 .* starts from byte {PART:,}"):
        fetch(server, "cut", 503, 503)
    assert not FILE.exists()
    assert fetch(server) == [0, 1, 1, 1]


@pytest.mark.parametrize(
    ("plan", "message"),
    [([404], "404 Not Found"), (["wrong"], "checksum"), (["no ranges, cut"] * 3, "broken")],
)
def test_hopeless_downloads_stop(server, plan, message):
    with pytest.raises(OSError, match=message):
        fetch(server, *plan)
    assert len(server.starts) == len(plan)
    assert not FILE.exists()


@pytest.mark.parametrize(
    ("left", "requests"), [(CONTENT, 0), (b"of another file", 2), (CONTENT + b"more", 2)], ids="abc"
)
def test_leftovers_are_checked(server, left, requests):
    FILE.write_bytes(b"damaged")
    PARTIAL.write_bytes(left)
    assert len(fetch(server)) == requests


def test_callers_at_once_share_one_download(server):
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(fetch, [server] * 3)) == [[0]] * 3
