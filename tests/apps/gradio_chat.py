"""Gradio's ChatInterface on the OpenAI SDK. It streams its answer, and shows each tool that it uses."""

import json

import gradio
import shop
from openai import OpenAI

client = OpenAI()
PARAMETERS = {"type": "object", "properties": {"order": {"type": "string"}}, "required": ["order"]}
TOOLS = [{"type": "function", "function": {"name": name, "parameters": PARAMETERS}} for name in ("look_up_order", "refund")]


def respond(message, history, tone):
    said = [entry for entry in history if not entry.get("metadata")]
    messages = [{"role": "system", "content": f"{shop.INSTRUCTIONS} Be {tone}."}]
    messages += [{"role": entry["role"], "content": entry["content"]} for entry in said]
    messages.append({"role": "user", "content": message})
    shown = []
    reply = client.chat.completions.create(model="shop", messages=messages, tools=TOOLS).choices[0].message
    for call in reply.tool_calls or []:
        result = getattr(shop, call.function.name)(**json.loads(call.function.arguments))
        shown.append(gradio.ChatMessage(result, metadata={"title": f"Used tool {call.function.name}"}))
        messages += [reply, {"role": "tool", "tool_call_id": call.id, "content": result}]
        reply = client.chat.completions.create(model="shop", messages=messages).choices[0].message
    for end in range(5, len(reply.content) + 5, 5):
        yield [*shown, gradio.ChatMessage(reply.content[:end])]
    shop.log(said=reply.content)


tone = gradio.Textbox("kind and brief", label="Tone")
gradio.ChatInterface(respond, additional_inputs=[tone]).launch(server_name="127.0.0.1", server_port=shop.PORT)
