"""A LangChain agent, as the graph that LangGraph's server runs."""

from langchain.agents import create_agent
from langchain.agents.middleware import after_agent
from shop import INSTRUCTIONS, log, look_up_order, refund


@after_agent
def log_reply(state, _runtime):
    log(said=state["messages"][-1].text)


graph = create_agent("openai:shop", [look_up_order, refund], system_prompt=INSTRUCTIONS, middleware=[log_reply])
