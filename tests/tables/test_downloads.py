"""Tables on a web server that offers nothing but GET."""

import gzip
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest

from ssel_dask.tables.formats import sizes
from tests.tables.helpers import load, refusal, same

TABLE = b"x,y\n1.5,2\n" + (b" " * 2**20 + b"\n") * 12 + b"2.5,3\n"
PAGES = {"/t.csv": TABLE, "/t.csv.gz?signature=a%2Fb%3A": gzip.compress(b"x,y\n1.5,2\n2.5,3\n")}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path not in PAGES:
            return self.send_error(403 if "signature" in self.path else 404)
        self.send_response(200)
        self.send_header("Content-Length", str(len(PAGES[self.path])))
        self.end_headers()
        return self.wfile.write(PAGES[self.path])

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def site():
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("page", PAGES)
def test_read(site, page):
    same(load(site + page).labels.stated, [[2], [3]])


def test_the_real_cause_is_named(site):
    message = refusal(f"{site}/t.csv?signature=secret")
    assert "403" in message and "expired" in message and "secret" not in message
    assert "does not exist" in refusal(f"{site}/absent.csv")


def test_a_download_stops_at_the_size_limit(site, monkeypatch):
    monkeypatch.setattr(sizes, "MAX_FILE_BYTES", 2**20)
    assert "more than the limit" in refusal(f"{site}/t.csv")
