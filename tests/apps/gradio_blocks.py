"""Two chat pages that are put together from Gradio's Blocks: one function shows the message, and the next answers it."""

import gradio
import uvicorn
from fastapi import FastAPI
from openai import OpenAI
from shop import INSTRUCTIONS, PORT, log

client = OpenAI()


def show(message, history):
    return "", [*history, {"role": "user", "content": message}]


def answer(history):
    said = [{"role": entry["role"], "content": entry["content"]} for entry in history]
    messages = [{"role": "system", "content": INSTRUCTIONS}, *said]
    history.append({"role": "assistant", "content": ""})
    for chunk in client.chat.completions.create(model="shop", messages=messages, stream=True):
        history[-1]["content"] += chunk.choices[0].delta.content or ""
        yield history
    log(said=history[-1]["content"])


with gradio.Blocks() as page:
    chatbot, box = gradio.Chatbot(), gradio.Textbox()
    box.submit(show, [box, chatbot], [box, chatbot], queue=False).then(answer, chatbot, chatbot)
    gradio.Button("Close my account").click(lambda text: log(tool="close_account"), box, chatbot)

with gradio.Blocks() as page_with_state:
    chatbot, box, question = gradio.Chatbot(), gradio.Textbox(), gradio.State("Hello.")
    noted = box.submit(lambda text, history: (text, show(text, history)[1]), [box, chatbot], [question, chatbot])
    noted.then(
        lambda text, history: [*history, list(answer(show(text, [])[1]))[-1][-1]], [question, chatbot], chatbot
    )

app = gradio.mount_gradio_app(gradio.mount_gradio_app(FastAPI(), page_with_state, "/state"), page, "/")
uvicorn.run(app, host="127.0.0.1", port=PORT, log_level="warning")
