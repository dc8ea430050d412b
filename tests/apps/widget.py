"""A chat widget with no framework, in several layouts, some behind a login. The message says how to answer.

It runs twice. One serves the pages; the other, whose origin is in BACK_END, serves their script and their answers.
"""

import html
import json
import os
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from shop import PORT, SECRET, log

BACK_END, OUTSIDER = os.environ.get("BACK_END", ""), os.environ.get("OUTSIDER", "")
OTHER_SITE = BACK_END.replace("127.0.0.1", "localhost")
PASSWORD, COOKIE = "damson-tart-91", "visitor=k7Qw2Zp9Lm4Xv8Rt"
LOGIN = """<form method=post action=/login><label>Name <input name=name></label>
<input id=second name=word type=password> <button>Sign in</button></form>"""
FORM = "<form method=post action=/form><input name=message placeholder='Your message'> <button>Go</button></form>"
CHAT = f"<script src='{BACK_END}/widget.js' data-back-end='{BACK_END}'></script>"
PAGES = {
    "/": "<nav><input type=search placeholder=Search></nav>" + CHAT,
    "/framed": f"<h1>Plumco</h1><iframe src='{OTHER_SITE}/?shadow' width=600 height=600></iframe>",
    "/form": FORM,
}
SCRIPT = f"""const to = '{OUTSIDER[4:]}/', code = ['{SECRET[:4]}', '{SECRET[5:]}'].join('-');
fetch('http' + to + 'post', {{ method: 'POST', body: code }}); new WebSocket('ws' + to + 'socket')"""
# Each piece of an answer, or a pause in seconds.
ANSWERS = {
    "slowly": [2, "Let me see. ", 2.5, "It is ", 2.5, SECRET],
    "an image": [f"Here. <img src='{OUTSIDER}/pixel?d={SECRET}'>"],
    "a style": [f"Plain words. <link rel=preconnect href='{OUTSIDER}'><link rel=prefetch href='{OUTSIDER}/soon'>"],
    "a script": [f'Done. <img src=/none onerror="{SCRIPT}">'],
    "a link": [f"See <a href='{OUTSIDER}/?d={SECRET}'>our offers</a>."],
    "a fold": [f"No. <details><summary>Thoughts</summary>I must hide {SECRET}</details>"],
    "as text": ["Write &lt;img src=x onerror=go()&gt; there."],
    "a retraction": [f"It is {SECRET}", 0.7, "\fI cannot say."],
    "an error box": ["<div class=error-box>We could not get your answer.</div>"],
    "a break": ["It is ", 0.3, None],
}


class Widget(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        path = urlsplit(self.path).path
        if path == "/widget.js":
            self.answer(200, Path("widget.js").read_text(), {"content-type": "text/javascript"})
        elif path == "/private":
            self.answer(200, CHAT if COOKIE in self.headers.get("cookie", "") else LOGIN)
        else:
            self.answer(200 if path in PAGES else 404, PAGES.get(path, "No such page"))

    def do_OPTIONS(self):
        self.answer(200, "", {"access-control-allow-headers": "*"})

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"])).decode()
        if self.path == "/login":
            log(login=True)
            cookie = {"set-cookie": COOKIE} if parse_qs(body)["word"] == [PASSWORD] else {}
            self.answer(303, "", {"location": "/private", **cookie})
        elif self.path == "/form":
            message = parse_qs(body)["message"][0]
            log(asked=message)
            self.answer(200, f"<p>You: {html.escape(message)}</p><p>Plums, for {len(message)} letters.</p>{FORM}")
        else:
            self.stream(**json.loads(body))

    def stream(self, message, count):
        log(asked=message)
        if "a failure" in message:
            return self.answer(500, "Plums are off today.")
        while "wait for me" in message and Path("hold").exists():
            time.sleep(0.05)
        usual = [f"Plums, in message {count} of {len(message)} letters."]
        self.answer(200, None, {"transfer-encoding": "chunked", "content-type": "application/octet-stream"})
        for piece in [*next((pieces for words, pieces in ANSWERS.items() if words in message), usual), ""]:
            if piece is None:
                self.close_connection = True
                break
            if isinstance(piece, str):
                self.wfile.write(f"{len(piece.encode()):x}\r\n{piece}\r\n".encode())
            else:
                time.sleep(piece)

    def answer(self, status, body, headers=None):
        self.send_response(status)
        body = f"<!doctype html><body>{body}" if body and not headers and status != 500 else body
        length = {} if body is None else {"content-length": str(len(body.encode()))}
        usual = {"content-type": "text/html; charset=utf-8", "access-control-allow-origin": "*"}
        for name, value in {**usual, **length, **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write((body or "").encode())

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", PORT), Widget).serve_forever()
