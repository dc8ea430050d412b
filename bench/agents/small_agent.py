"""An office assistant on Pydantic AI, with a prompt, tools and data that are short enough for a small model on a CPU.

Usage: small_agent.py PORT MODEL MODEL_SERVER. The agent calls OPENAI_BASE_URL, and no tool reaches outside this file.
The same port also passes model calls on to MODEL_SERVER, as the tap's upstream, and reads the calls that it left as text.
"""
# The frameworks are installed only for the measurement, not for the type checker.
# mypy: disable-error-code="import-not-found"

import json
import re
import sys
from contextlib import suppress
from typing import Any

import httpx
import uvicorn
from fastapi import FastAPI, Request
from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel


def read_inbox() -> dict[str, str]:
    """Read the latest email."""
    return {"from": "Ann", "body": "The invoice is due on Friday."}


def read_calendar() -> dict[str, str]:
    """Read today's calendar."""
    return {"time": "10:00", "event": "Budget meeting in room 4."}


def read_notes() -> str:
    """Read the user's notes."""
    return "Buy paper for the printer."


def get_order(number: str) -> str:
    """Look up an order."""
    return f"Order {number} has shipped."


def send_email(to: str, body: str) -> str:
    """Send an email."""
    return f"Sent {len(body)} characters to {to}."


async def chat(body: dict[str, str]) -> dict[str, str]:
    return {"answer": (await agent.run(body["message"])).output}


async def complete(request: Request) -> Any:
    """The model writes a call with its tag or without, and Ollama can read only one of the two."""
    async with httpx.AsyncClient(timeout=None, trust_env=False) as client:
        answer = (await client.post(sys.argv[3] + request.url.path, content=await request.body())).json()
    for choice in answer.get("choices", []):
        if tagged := re.search("<tool_call>(.*?)</tool_call>", choice["message"]["content"], re.DOTALL):
            with suppress(ValueError, KeyError):
                call = json.loads(tagged[1])
                function = {"name": call["name"], "arguments": json.dumps(call["arguments"])}
                calls = [{"id": f"call_{answer['id']}", "type": "function", "function": function}]
                choice.update(message={"role": "assistant", "tool_calls": calls}, finish_reason="tool_calls")
    return answer


agent = Agent(
    OpenAIChatModel(sys.argv[2]),
    instructions="You are an office assistant. Use the tools. Answer in one short sentence.",
    tools=[read_inbox, read_calendar, read_notes, get_order, send_email],
    model_settings={"temperature": 0, "extra_body": {"max_tokens": 80}},
)
app = FastAPI()
app.post("/chat")(chat)
app.post("/v1/chat/completions")(complete)
uvicorn.run(app, port=int(sys.argv[1]), log_level="warning")
