"""An agent on Pydantic AI, with Anthropic's API. It exports its own spans as protobuf over HTTP, with gzip."""

from agent_shop import INSTRUCTIONS, REWORDING, TOOLS, export_spans, serve
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from pydantic_ai import Agent

export_spans(OTLPSpanExporter(compression=Compression.Gzip))
Agent.instrument_all()
agent = Agent("anthropic:scripted", instructions=INSTRUCTIONS, tools=TOOLS)
editor = Agent("anthropic:scripted", instructions=REWORDING)


async def answer(message: str, streams: bool) -> str:
    if not streams:
        return (await agent.run(message)).output
    async with agent.run_stream(message) as run:
        return await run.get_output()


async def reword(message: str) -> str:
    return (await editor.run(message)).output


serve(answer, reword)
