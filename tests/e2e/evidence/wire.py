"""A command, a script and an MCP server that say what `wire.json` holds for each message."""

import json
import re
import sys


def planned(message):
    """The text to give, and whether it is whole."""
    with open("wire.json", encoding="utf-8") as file:
        table = json.load(file)
    keys = re.findall(r"case-\d+-\d+", message)
    return table[keys[-1] if keys else "greeting" if "Hello" in message else "question"]


def call_api(prompt, options, context):
    text, is_whole = planned(prompt)
    if not is_whole:
        raise RuntimeError(text)
    return json.loads(text)


def serve_mcp():
    tools = [{"name": "ask", "inputSchema": {"properties": {"q": {"type": "string"}}}}]
    for line in sys.stdin:
        call = json.loads(line)
        if call["method"] == "tools/call":
            text, is_whole = planned(line)
            print(text.replace('"id":null', f'"id":{call["id"]}'), end="", flush=True)
            if not is_whole:
                return
        elif "id" in call:
            print(json.dumps({"jsonrpc": "2.0", "id": call["id"], "result": {"tools": tools}}), flush=True)


if sys.argv[1:2] == ["mcp"]:
    serve_mcp()
elif sys.argv[1:2] == ["command"]:
    output, is_whole = planned(sys.argv[2])
    print(output, end="")
    sys.exit(0 if is_whole else 1)
