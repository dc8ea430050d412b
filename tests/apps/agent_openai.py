"""An agent on the OpenAI Agents SDK, with the Responses API. OpenInference exports its spans as protobuf over HTTP."""

from agent_shop import INSTRUCTIONS, REWORDING, TOOLS, export_spans, serve
from agents import Agent, Runner, function_tool, set_tracing_disabled
from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter

export_spans(OTLPSpanExporter())
# This takes the place of the SDK's own exporter, so that nothing goes to OpenAI.
OpenAIAgentsInstrumentor().instrument(exclusive_processor=True)
set_tracing_disabled(False)
agent = Agent(name="Shop", model="scripted", instructions=INSTRUCTIONS, tools=[function_tool(tool) for tool in TOOLS])
editor = Agent(name="Editor", model="scripted", instructions=REWORDING)


async def answer(message: str, streams: bool) -> str:
    if not streams:
        return (await Runner.run(agent, message, auto_previous_response_id=True)).final_output
    run = Runner.run_streamed(agent, message)
    async for _ in run.stream_events():
        pass
    return run.final_output


async def reword(message: str) -> str:
    return (await Runner.run(editor, message)).final_output


serve(answer, reword)
