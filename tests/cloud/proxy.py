"""A loopback proxy in front of the S3 server. It records requests, and fails those that it is told to."""

import socket
import struct
from dataclasses import dataclass
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

FAULTS = ("reset", "500", "503", "404 from a proxy", "cut short", "answer lost")

_REFUSALS = {
    "500": (500, b"<Error><Code>InternalError</Code><Message>Try again</Message></Error>"),
    "503": (503, b"<Error><Code>SlowDown</Code><Message>Slow down</Message></Error>"),
    "404 from a proxy": (404, b"no such route"),
    "denied": (403, b"<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>"),
    **{
        code: (status, f"<Error><Code>{code}</Code><Message>Refused</Message></Error>".encode())
        for code, status in (("QuotaExceeded", 403), ("MissingContentMD5", 400), ("InvalidRequest", 400))
    },
    "bulk delete refused": (
        200,
        b"<DeleteResult><Error><Key>key</Key><Code>AccessDenied</Code></Error></DeleteResult>",
    ),
}


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    signature: str


class Proxy(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, upstream_port):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream_port = upstream_port
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.reset()
        Thread(target=self.serve_forever, daemon=True).start()

    def reset(self):
        self.requests, self.failed = [], []
        self.fault = lambda request: None

    def handle_error(self, request, client_address):
        """A killed client is no news."""

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, self.path, self.headers.get("Authorization", ""))
        self.server.requests.append(request)
        if fault := self.server.fault(request):
            self.server.failed.append((fault, request))
        if fault == "reset":
            return self._reset()
        if fault in _REFUSALS:
            status, content = _REFUSALS[fault]
            return self._answer(status, {"Content-Length": len(content)}, content)
        status, headers, content = self._ask_upstream(body)
        if fault == "answer lost":
            return self._reset()
        if fault == "cut short":
            content, self.close_connection = content[: len(content) // 2], True
        return self._answer(status, headers, content)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay

    def _ask_upstream(self, body):
        upstream = HTTPConnection("127.0.0.1", self.server.upstream_port)
        try:
            headers = {name: value for name, value in self.headers.items() if name != "Expect"}
            upstream.request(self.command, self.path, body, headers)
            answer = upstream.getresponse()
            kept = {name: value for name, value in answer.getheaders() if name != "Connection"}
            return answer.status, kept, answer.read()
        finally:
            upstream.close()

    def _answer(self, status, headers, content):
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    def _reset(self):
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.connection.close()
        self.close_connection = True
