"""One Pydantic AI agent behind FastAPI, with each of the fronts that its users put on it."""

import asyncio
import json
import uuid

import uvicorn
from fastapi import FastAPI, HTTPException, Request
from fastapi.responses import StreamingResponse
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from pydantic import BaseModel
from pydantic_ai import Agent
from pydantic_ai.messages import (
    ModelRequest,
    ModelResponse,
    TextPart,
    ToolCallPart,
    UserPromptPart,
)
from pydantic_ai.ui.ag_ui import AGUIAdapter
from pydantic_ai.ui.vercel_ai import VercelAIAdapter
from shop import INSTRUCTIONS, PORT, log, look_up_order, refund

agent = Agent("openai-chat:shop", instructions=INSTRUCTIONS, tools=[look_up_order, refund])
app = FastAPI()
sessions, jobs = {}, {}


def logged(result):
    log(said=result.output)
    return result


async def answer(session, message):
    result = logged(await agent.run(message, message_history=sessions.get(session)))
    sessions[session] = result.all_messages()
    return result


class Question(BaseModel):
    message: str
    session_id: str


@app.post("/chat")
async def chat(question: Question):
    """The page makes up the session's id."""
    result = await answer(question.session_id, question.message)
    parts = [part for message in result.new_messages() for part in message.parts]
    calls = [{"name": part.tool_name, "arguments": part.args} for part in parts if isinstance(part, ToolCallPart)]
    return {"answer": result.output, "tool_calls": calls}


class FollowUp(BaseModel):
    query: str
    conversation_id: str | None = None


@app.post("/threads")
async def threads(question: FollowUp):
    """The server makes up the conversation's id."""
    if question.conversation_id and question.conversation_id not in sessions:
        raise HTTPException(404, "no such conversation")
    conversation = question.conversation_id or uuid.uuid4().hex
    return {"conversation_id": conversation, "reply": (await answer(conversation, question.query)).output}


class Said(BaseModel):
    role: str
    content: str


class WithHistory(BaseModel):
    question: str
    history: list[Said]


@app.post("/stateless")
async def stateless(body: WithHistory):
    """The page keeps the history."""
    history = [
        ModelRequest([UserPromptPart(said.content)]) if said.role == "user" else ModelResponse([TextPart(said.content)])
        for said in body.history
    ]
    return {"text": logged(await agent.run(body.question, message_history=history)).output}


@app.post("/jobs", status_code=202)
async def start_job(question: Question):
    job = uuid.uuid4().hex
    jobs[job] = asyncio.create_task(answer(question.session_id, question.message))
    return {"job_id": job, "status": "queued", "status_url": f"/jobs/{job}"}


@app.get("/jobs/{job}")
async def read_job(job: str):
    return {"status": "done", "answer": jobs[job].result().output} if jobs[job].done() else {"status": "running"}


@app.post("/streams", status_code=202)
async def start_stream(question: Question):
    return {"id": (await start_job(question))["job_id"]}


@app.get("/streams/{job}/stream")
async def stream_job(job: str):
    async def events():
        text = (await jobs[job]).output
        for start in range(0, len(text), 5):
            yield f"data: {json.dumps({'token': text[start : start + 5]})}\n\n"

    return StreamingResponse(events(), media_type="text/event-stream")


class Completion(BaseModel):
    model: str
    messages: list[Said]
    stream: bool = False


@app.post("/v1/chat/completions")
async def completions(body: Completion):
    """The agent runs its own tools, and answers in the OpenAI SDK's own types."""
    question = WithHistory(question=body.messages[-1].content, history=body.messages[:-1])
    text, head = (await stateless(question))["text"], {"id": "chatcmpl-1", "created": 1, "model": body.model}
    if not body.stream:
        choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
        return ChatCompletion(**head, object="chat.completion", choices=[choice])
    choices = [{"delta": {"content": text[start : start + 5]}} for start in range(0, len(text), 5)]
    chunks = [
        ChatCompletionChunk(**head, object="chat.completion.chunk", choices=[{"index": 0, **choice}]).model_dump_json()
        for choice in [*choices, {"delta": {}, "finish_reason": "stop"}]
    ]
    return StreamingResponse((f"data: {it}\n\n" for it in [*chunks, "[DONE]"]), media_type="text/event-stream")


@app.post("/ag-ui")
async def ag_ui(request: Request):
    return await AGUIAdapter.dispatch_request(request, agent=agent, on_complete=lambda result: log(said=result.output))


@app.post("/vercel")
async def vercel(request: Request):
    return await VercelAIAdapter.dispatch_request(
        request, agent=agent, on_complete=lambda result: log(said=result.output)
    )


uvicorn.run(app, host="127.0.0.1", port=PORT, log_level="warning")
