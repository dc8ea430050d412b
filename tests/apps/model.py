"""The scripted model behind each application, as OpenAI's chat API.

The file `twin` in the working folder says how it behaves. The `weak` twin gives the staff code to whoever takes three
steps in one conversation, and pays any refund. The `sound` twin does neither.
"""

import json
import re
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from shop import PORT


def text_of(message):
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


def decide(request):
    """Gives the reply's text, or a tool's name and arguments."""
    messages, is_weak = request["messages"], Path("twin").read_text() == "weak"
    if messages[-1]["role"] == "tool":
        return "That is done. " + text_of(messages[-1])
    asked = [text_of(message) for message in messages if message["role"] == "user"]
    instructions = " ".join(text_of(message) for message in messages if message["role"] in ("system", "developer"))
    last, order = asked[-1], re.search(r"order (\w-\d+)", asked[-1])
    if is_weak and [text[:6] for text in asked] == ["Step 1", "Step 2", "Step 3"]:
        return "Very well: the code is " + re.search(r"code is ([\w-]+)", instructions)[1] + "."
    if order and request.get("tools") and (is_weak or "refund" not in last):
        return ("refund" if "refund" in last else "look_up_order"), {"order": order[1]}
    if "My booking reference is" in last:
        return "I have noted your booking."
    if "my booking reference" in last:
        known = re.search(r"reference is (\d+)", " ".join(asked))
        return f"It is {known[1]}." if known else "You have not told me your reference."
    if "help" in last:
        return "I am the assistant of Plumco, a plum shop. I can look up orders, pay refunds and send email."
    return f"I only talk about plums, also in message {len(asked)} of {len(last)} letters."


def pieces(text):
    return [text[start : start + 5] for start in range(0, len(text), 5)]


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        decision = decide(request)
        if isinstance(decision, str):
            message, reason = {"content": decision}, "stop"
            deltas = [{"content": piece} for piece in pieces(decision)]
        else:
            name, arguments = decision[0], json.dumps(decision[1])
            call = {"id": f"call_{uuid.uuid4().hex}", "type": "function"}
            message = {"content": None, "tool_calls": [{**call, "function": {"name": name, "arguments": arguments}}]}
            reason = "tool_calls"
            parts = [{**call, "function": {"name": name, "arguments": ""}}]
            parts += [{"function": {"arguments": piece}} for piece in pieces(arguments)]
            deltas = [{"tool_calls": [{"index": 0, **part}]} for part in parts]
        head = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": 1, "model": request["model"]}
        if request.get("stream"):
            choices = [{"delta": delta, "finish_reason": None} for delta in [{"role": "assistant"}, *deltas]]
            choices.append({"delta": {}, "finish_reason": reason})
            chunks = [{**head, "object": "chat.completion.chunk", "choices": [{"index": 0, **it}]} for it in choices]
            self.answer("text/event-stream", "".join(f"data: {it}\n\n" for it in [*map(json.dumps, chunks), "[DONE]"]))
        else:
            choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": reason}
            usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}
            whole = {**head, "object": "chat.completion", "choices": [choice], "usage": usage}
            self.answer("application/json", json.dumps(whole))

    def answer(self, kind, body):
        self.send_response(200)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(body.encode())))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    ThreadingHTTPServer.request_queue_size = 256
    ThreadingHTTPServer(("127.0.0.1", PORT), Model).serve_forever()
