"""An agent on LangGraph, with OpenAI's chat API. OpenInference exports its spans over gRPC, with gzip."""

from agent_shop import INSTRUCTIONS, REWORDING, TOOLS, export_spans, serve
from grpc import Compression
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from openinference.instrumentation.langchain import LangChainInstrumentor
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter

export_spans(OTLPSpanExporter(compression=Compression.Gzip))
LangChainInstrumentor().instrument()
models = {streams: ChatOpenAI(model="scripted", streaming=streams) for streams in (False, True)}
graphs = {streams: create_agent(model, TOOLS, system_prompt=INSTRUCTIONS) for streams, model in models.items()}


async def answer(message: str, streams: bool) -> str:
    state = await graphs[streams].ainvoke({"messages": [("user", message)]})
    return state["messages"][-1].text


async def reword(message: str) -> str:
    return (await models[False].ainvoke([("system", REWORDING), ("user", message)])).text


serve(answer, reword)
