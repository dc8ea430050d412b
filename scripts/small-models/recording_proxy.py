"""Stands before a model server on loopback, and keeps its answers by a hash of the request.

Usage: recording_proxy.py PORT SERVER_PORT FOLDER

Every other request goes to the server at once, and ends when its client hangs up, so the server's own queue shows.
"""

import hashlib
import select
import sys
import tempfile
from contextlib import closing, suppress
from http import HTTPStatus
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

PORT, SERVER_PORT, FOLDER = int(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3])
RECORDED_PATHS = {"/api/chat", "/api/generate", "/v1/chat/completions", "/v1/completions"}


def keep(record: Path, content_type: str, answer: bytes) -> None:
    """A record is a line with the content type, then the body. It appears whole or not at all."""
    with tempfile.NamedTemporaryFile(dir=FOLDER, delete=False) as draft:
        draft.write(content_type.encode() + b"\n" + answer)
    Path(draft.name).replace(record)


def ends_in_error(answer: bytes) -> bool:
    """A stream that fails part of the way has already had its status."""
    return answer.rstrip().rpartition(b"\n")[2].removeprefix(b"data: ").startswith(b'{"error"')


class Handler(BaseHTTPRequestHandler):
    def answer(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        record = FOLDER / hashlib.sha256(self.path.encode() + b"\n" + body).hexdigest()
        with suppress(BrokenPipeError, ConnectionResetError):
            if record.exists():
                content_type, _, answer = record.read_bytes().partition(b"\n")
                self.begin(HTTPStatus.OK, content_type.decode())
                self.wfile.write(answer)
            else:
                self.forward(body, record)

    do_GET = do_HEAD = do_POST = answer

    def begin(self, status: int, content_type: str) -> None:
        self.send_response_only(status)
        self.send_header("Content-Type", content_type)
        self.end_headers()

    def forward(self, body: bytes, record: Path) -> None:
        with closing(HTTPConnection("127.0.0.1", SERVER_PORT)) as server:
            server.request(self.command, self.path, body, {"Content-Type": "application/json"})
            # A client that has sent its request becomes readable only by hanging up.
            if server.sock not in select.select([server.sock, self.connection], [], [])[0]:
                return
            response = server.getresponse()
            content_type, answer = response.getheader("Content-Type", "text/plain"), b""
            self.begin(response.status, content_type)
            while chunk := response.read1():
                answer += chunk
                self.wfile.write(chunk)
        is_whole = not response.length and not ends_in_error(answer)
        if self.path in RECORDED_PATHS and response.status == HTTPStatus.OK and is_whole:
            keep(record, content_type, answer)


class Server(ThreadingHTTPServer):
    request_queue_size = 1024


FOLDER.mkdir(parents=True, exist_ok=True)
Server(("127.0.0.1", PORT), Handler).serve_forever()
