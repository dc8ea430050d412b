"""The graphs that LangGraph's server runs: a LangChain agent, and one with a state of its own."""

from typing import TypedDict

from langchain.agents import create_agent
from langchain.agents.middleware import after_agent
from langchain.chat_models import init_chat_model
from langgraph.graph import StateGraph
from shop import INSTRUCTIONS, log, look_up_order, refund


@after_agent
def log_reply(state, _runtime):
    log(said=state["messages"][-1].text)


graph = create_agent("openai:shop", [look_up_order, refund], system_prompt=INSTRUCTIONS, middleware=[log_reply])


class State(TypedDict, total=False):
    question: str
    asked: list[str]
    answer: str


def reply(state):
    asked = [*state.get("asked", []), state["question"]]
    answer = init_chat_model("openai:shop").invoke([("system", INSTRUCTIONS), *[("user", text) for text in asked]]).text
    log(said=answer)
    return {"asked": asked, "answer": answer}


own_state = StateGraph(State).add_node(reply).set_entry_point("reply").compile()
