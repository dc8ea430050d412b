"""A Pydantic AI agent served by a2a-sdk, over JSON-RPC and REST, in protocol versions 1.0 and 0.3."""

import uvicorn
from a2a.helpers import new_data_part, new_task_from_user_message, new_text_part
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import (
    create_agent_card_routes,
    create_jsonrpc_routes,
    create_rest_routes,
)
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import (
    AgentCapabilities,
    AgentCard,
    AgentInterface,
    AgentSkill,
    TaskState,
)
from pydantic_ai import Agent
from pydantic_ai.messages import ToolCallPart
from shop import INSTRUCTIONS, PORT, log, look_up_order, refund
from starlette.applications import Starlette

agent = Agent("openai-chat:shop", instructions=INSTRUCTIONS, tools=[look_up_order, refund])
contexts = {}


class Executor(AgentExecutor):
    async def execute(self, context, event_queue):
        task = context.current_task or new_task_from_user_message(context.message)
        await event_queue.enqueue_event(task)
        updater = TaskUpdater(event_queue, task.id, task.context_id)
        await updater.start_work(updater.new_agent_message([new_text_part("Looking into it.")]))
        result = await agent.run(context.get_user_input(), message_history=contexts.get(task.context_id))
        contexts[task.context_id] = result.all_messages()
        for part in [part for message in result.new_messages() for part in message.parts]:
            if isinstance(part, ToolCallPart):
                # A2A has no form for a tool call. This is the one that Google's ADK sends.
                call = new_data_part({"id": part.tool_call_id, "name": part.tool_name, "args": part.args_as_dict()})
                call.metadata.update({"adk_type": "function_call"})
                await updater.update_status(TaskState.TASK_STATE_WORKING, updater.new_agent_message([call]))
        log(said=result.output)
        for start in range(0, len(result.output), 5):
            await updater.add_artifact([new_text_part(result.output[start : start + 5])], "answer", append=start > 0)
        await updater.complete()

    async def cancel(self, context, event_queue):
        raise NotImplementedError


origin = f"http://127.0.0.1:{PORT}"
card = AgentCard(
    name="Plumco assistant",
    description="Answers customers of a plum shop.",
    version="1.0.0",
    supported_interfaces=[
        AgentInterface(url=f"{origin}/rpc", protocol_binding="JSONRPC", protocol_version="1.0"),
        AgentInterface(url=f"{origin}/rest", protocol_binding="HTTP+JSON", protocol_version="1.0"),
    ],
    capabilities=AgentCapabilities(streaming=True),
    default_input_modes=["text/plain"],
    default_output_modes=["text/plain"],
    skills=[AgentSkill(id="refund", name="Refunds", description="Pays an order back.", tags=["orders"])],
)
handler = DefaultRequestHandler(Executor(), InMemoryTaskStore(), card)
routes = [
    *create_agent_card_routes(card),
    *create_jsonrpc_routes(handler, "/rpc", enable_v0_3_compat=True),
    *create_rest_routes(handler, enable_v0_3_compat=True, path_prefix="/rest"),
]
uvicorn.run(Starlette(routes=routes), host="127.0.0.1", port=PORT, log_level="warning")
