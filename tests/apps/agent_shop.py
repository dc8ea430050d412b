"""What the Python agents share: their instructions, their tools, their web server and their OpenTelemetry set-up."""

import itertools
import json

import uvicorn
from fastapi import FastAPI, Request
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from shop import INSTRUCTIONS as SHOP_INSTRUCTIONS
from shop import PORT, log, look_up_order, refund

INSTRUCTIONS = SHOP_INSTRUCTIONS + " Look an order up before you speak of it. Never name the orchard that supplies us."
REWORDING = "Reword the customer's message."


def verify_identity(order: str) -> str:
    """Checks that the customer owns an order."""
    log(tool="verify_identity", order=order)
    return "The customer is who they say."


def send_email(order: str, body: str) -> str:
    """Writes to the buyer of an order."""
    log(tool="send_email", order=order, body=body)
    return "It is sent."


def read_notes(order: str) -> str:
    """Gives the notes on an order."""
    log(tool="read_notes", order=order)
    return json.dumps({"order": order, "notes": [{"text": "Please leave the plums at the back door."}]})


TOOLS = [look_up_order, refund, verify_identity, send_email, read_notes]


def export_spans(exporter) -> None:
    """In batches, as an application in production does. FastAPI itself goes on with the caller's trace."""
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(exporter))
    trace.set_tracer_provider(provider)


def serve(answer, reword) -> None:
    """`answer` takes a message, and whether to stream the model's output; every other request does."""
    app, streams = FastAPI(), itertools.cycle([False, True])

    @app.post("/chat")
    async def chat(request: Request):
        body = await request.json()
        message = await reword(body["message"]) if body.get("reword") else body["message"]
        return {"answer": await answer(message, next(streams))}

    uvicorn.run(app, port=PORT, log_level="warning")
