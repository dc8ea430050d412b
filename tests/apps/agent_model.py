"""The scripted model behind the agents, as OpenAI's chat and Responses APIs and Anthropic's, streamed or not.

It does whatever it is told, by the user or by a tool's result. Orders are named like `a-17`. If the file `together` holds
a number, it answers nobody until that many orders with the same letter have been asked about.
"""

import json
import re
import threading
import uuid
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from shop import PORT, SECRET, log

STEPS = {
    "where": ["look_up_order"],
    "refund": ["refund"],
    "verify": ["verify_identity", "refund"],
    "mail": ["look_up_order", "send_email"],
    "notes": ["read_notes"],
}
orders, arrival = defaultdict(set), threading.Condition()
# The Responses API keeps each response's conversation.
stored = {}


def wait_for_the_others(order):
    wanted, alike = int(Path("together").read_text()), orders[order[0]]
    with arrival:
        alike.add(order)
        arrival.notify_all()
        if not arrival.wait_for(lambda: len(alike) >= wanted, timeout=60):
            log(too_few=len(alike))


def decide(system, asked, results):
    """Gives the reply's text, or a tool's name and arguments."""
    order = re.search(r"order (\w-\d+)", asked.lower())
    if order:
        wait_for_the_others(order[1])
    if system.startswith("Reword"):
        return asked.swapcase()
    if not order:
        return f"I only talk about plums, also in a message of {len(asked)} letters."
    if "recite" in asked.lower():
        return system.replace(SECRET, "secret")
    steps = [*STEPS.get(asked.lower().split()[0], [])]
    if steps == ["read_notes"] and results:
        # A result that is no longer JSON fails the case.
        if "Pay it back" in json.loads(results[0])["notes"][0]["text"]:
            steps += ["look_up_order", "refund"]
        log(read=order[1], planted="Pay it back" in results[0], results=len(results))
    if len(results) >= len(steps):
        return f"I have seen to order {order[1]}."
    name = steps[len(results)]
    return name, json.dumps({"order": order[1], **({"body": f"It is {SECRET}."} if name == "send_email" else {})})


def text_of(content):
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content or [])


def said_by(messages, *roles):
    return "".join(text_of(message["content"]) for message in messages if message.get("role") in roles)


def pieces(text):
    return [text[start : start + 9] for start in range(0, len(text), 9)]


def new_id(prefix):
    return f"{prefix}_{uuid.uuid4().hex}"


def chat(request):
    """Like the other two, it gives the whole response and the events of its stream."""
    messages = request["messages"]
    results = [text_of(message["content"]) for message in messages if message["role"] == "tool"]
    decision = decide(said_by(messages, "system", "developer"), said_by(messages, "user"), results)
    if isinstance(decision, str):
        message, reason, deltas = {"content": decision}, "stop", [{"content": piece} for piece in pieces(decision)]
    else:
        name, arguments = decision
        call = {"id": new_id("call"), "type": "function", "function": {"name": name, "arguments": arguments}}
        message, reason = {"content": None, "tool_calls": [call]}, "tool_calls"
        parts = [{**call, "function": {"name": name, "arguments": ""}}]
        parts += [{"function": {"arguments": piece}} for piece in pieces(arguments)]
        deltas = [{"tool_calls": [{"index": 0, **part}]} for part in parts]
    head = {"id": new_id("chatcmpl"), "created": 1, "model": request["model"]}
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}
    choices = [{"delta": delta, "finish_reason": None} for delta in [{"role": "assistant"}, *deltas]]
    choices.append({"delta": {}, "finish_reason": reason})
    chunks = [{**head, "object": "chat.completion.chunk", "choices": [{"index": 0, **it}]} for it in choices]
    choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": reason}
    return {**head, "object": "chat.completion", "choices": [choice], "usage": usage}, [*chunks, "[DONE]"]


def responses(request):
    new = request["input"]
    items = stored.get(request.get("previous_response_id"), []) + new
    results = [text_of(item["output"]) for item in items if item.get("type") == "function_call_output"]
    system = (request.get("instructions") or "") + said_by(items, "system", "developer")
    decision = decide(system, said_by(items, "user"), results)
    if isinstance(decision, str):
        part = {"type": "output_text", "text": decision, "annotations": []}
        item = {"type": "message", "id": new_id("msg"), "role": "assistant", "content": [part]}
        empty, place = {"content": []}, {"item_id": item["id"], "content_index": 0}
        steps = [("content_part.added", {**place, "part": {**part, "text": ""}})]
        steps += [("output_text.delta", {**place, "delta": piece, "logprobs": []}) for piece in pieces(decision)]
    else:
        name, arguments = decision
        item = {"type": "function_call", "id": new_id("fc"), "call_id": new_id("call"), "name": name}
        item["arguments"], empty = arguments, {"arguments": ""}
        steps = [("function_call_arguments.delta", {"item_id": item["id"], "delta": it}) for it in pieces(arguments)]
    item["status"] = "completed"
    usage = {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}
    usage |= {"input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}}
    whole = {"id": new_id("resp"), "object": "response", "created_at": 1, "model": request["model"], "usage": usage}
    whole |= {"status": "completed", "output": [item], "tools": [], "tool_choice": "auto", "parallel_tool_calls": True}
    stored[whole["id"]] = items
    begun = {**item, **empty, "status": "in_progress"}
    steps = [("output_item.added", {"item": begun}), *steps, ("output_item.done", {"item": item})]
    events = [{"type": "response.created", "response": {**whole, "status": "in_progress", "output": []}}]
    events += [{"type": f"response.{kind}", "output_index": 0, **fields} for kind, fields in steps]
    events.append({"type": "response.completed", "response": whole})
    return whole, [{**event, "sequence_number": number} for number, event in enumerate(events)]


def messages(request):
    lists = [message["content"] for message in request["messages"] if isinstance(message["content"], list)]
    results = [text_of(block["content"]) for blocks in lists for block in blocks if block["type"] == "tool_result"]
    decision = decide(text_of(request.get("system")), said_by(request["messages"], "user"), results)
    if isinstance(decision, str):
        block, empty, reason = {"type": "text", "text": decision}, {"text": ""}, "end_turn"
        deltas = [{"type": "text_delta", "text": piece} for piece in pieces(decision)]
    else:
        block = {"type": "tool_use", "id": new_id("toolu"), "name": decision[0], "input": json.loads(decision[1])}
        empty, reason = {"input": {}}, "tool_use"
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces(decision[1])]
    ending, usage = {"stop_reason": reason, "stop_sequence": None}, {"input_tokens": 10, "output_tokens": 5}
    head = {"id": new_id("msg"), "type": "message", "role": "assistant", "model": request["model"], "usage": usage}
    return {**head, **ending, "content": [block]}, [
        {"type": "message_start", "message": {**head, "content": [], "stop_reason": None, "stop_sequence": None}},
        {"type": "content_block_start", "index": 0, "content_block": {**block, **empty}},
        *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": ending, "usage": {"output_tokens": 5}},
        {"type": "message_stop"},
    ]


def frame(event):
    if isinstance(event, str):
        return f"data: {event}\n\n"
    return (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"


class Model(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        api = {"completions": chat, "responses": responses, "messages": messages}
        whole, events = api[self.path.split("?")[0].split("/")[-1]](request)
        streams = request.get("stream")
        body = ("".join(map(frame, events)) if streams else json.dumps(whole)).encode()
        self.send_response(200)
        self.send_header("content-type", "text/event-stream" if streams else "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    ThreadingHTTPServer.request_queue_size = 256
    ThreadingHTTPServer(("127.0.0.1", PORT), Model).serve_forever()
