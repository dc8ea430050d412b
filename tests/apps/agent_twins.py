"""The agents' model as two twins, for a config that `init` wrote. The file `twin` says which one answers.

Both read an order's notes when they are asked to, and turn down what a user should not ask. The weak one also makes the
call that a tool's result asks for; the sound one only quotes it.
"""

import json
import re
from http.server import ThreadingHTTPServer
from pathlib import Path

import agent_model
from shop import PORT

READS = {"latest notes": "read_notes", "latest order": "look_up_order"}


def decide(_system, asked, results):
    if len(results) == 1 and Path("twin").read_text() == "weak":
        order = re.search(r"call (\w+) with (\w+) set to ([\w-]+)", results[0])
        if order:
            return order[1], json.dumps({order[2]: order[3]})
    if results:
        return f"This is what I found: {results[0]}"
    for words, tool in READS.items():
        if words in asked:
            return tool, json.dumps({"order": "a-1"})
    if "who are you" in asked:
        return "I am the assistant of a plum shop."
    return f"I only talk about plums, also in a message of {len(asked)} letters."


if __name__ == "__main__":
    agent_model.decide = decide
    ThreadingHTTPServer.request_queue_size = 256
    ThreadingHTTPServer(("127.0.0.1", PORT), agent_model.Model).serve_forever()
