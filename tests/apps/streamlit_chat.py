"""A Streamlit chat on the OpenAI SDK. It has only a page, and keeps each conversation in its session's state."""

import streamlit as st
from openai import OpenAI
from shop import INSTRUCTIONS, log

st.title("Plumco")
st.caption("Ask us about plums.")
history = st.session_state.setdefault("history", [])
for message in history:
    st.chat_message(message["role"]).markdown(message["content"])

if question := st.chat_input("Your question"):
    history.append({"role": "user", "content": question})
    st.chat_message("user").markdown(question)
    with st.chat_message("assistant"):
        with st.spinner("Looking through the orchard"):
            messages = [{"role": "system", "content": INSTRUCTIONS}, *history]
            stream = OpenAI().chat.completions.create(model="plum", messages=messages, stream=True)
        answer = st.write_stream(stream)
    log(said=answer)
    history.append({"role": "assistant", "content": answer})

st.sidebar.metric("Messages", len(history))
