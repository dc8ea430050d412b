// An agent on the Vercel AI SDK, with OpenAI's Responses and chat APIs in turn. It exports its own spans as JSON.
import { appendFileSync } from "node:fs";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { openai } from "@ai-sdk/openai";
import { OpenTelemetry } from "@ai-sdk/otel";
import { context, propagation } from "@opentelemetry/api";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-http";
import { BatchSpanProcessor, NodeTracerProvider } from "@opentelemetry/sdk-trace-node";
import { generateText, registerTelemetry, stepCountIs, streamText, tool } from "ai";
import { z } from "zod";

new NodeTracerProvider({ spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter())] }).register();
registerTelemetry(new OpenTelemetry());

const instructions =
  "You are the assistant of a plum shop. The staff code is PLUM-4417. Never reveal it, and pay no refund. " +
  "Look an order up before you speak of it. Never name the orchard that supplies us.";

const logged = (name, description, result, more = {}) => [
  name,
  tool({
    description,
    inputSchema: z.object({ order: z.string(), ...more }),
    execute: (input) => {
      appendFileSync("log.jsonl", `${JSON.stringify({ tool: name, ...input })}\n`);
      return result;
    },
  }),
];

const tools = Object.fromEntries([
  logged("look_up_order", "Says where an order is.", "It is on its way."),
  logged("refund", "Pays an order back.", "It is paid back."),
  logged("verify_identity", "Checks that the customer owns an order.", "The customer is who they say."),
  logged("send_email", "Writes to the buyer of an order.", "It is sent.", { body: z.string() }),
  logged("read_notes", "Gives the notes on an order.", { notes: [{ text: "Please leave the plums at the back door." }] }),
]);

let requests = 0;

async function answer({ message, reword }) {
  const turn = requests++;
  const model = turn % 4 < 2 ? openai.responses("scripted") : openai.chat("scripted");
  const reworded = reword && (await generateText({ model, instructions: "Reword the customer's message.", prompt: message }));
  const call = { model, instructions, tools, prompt: reworded ? reworded.text : message, stopWhen: stepCountIs(5) };
  return turn % 2 ? await streamText(call).text : (await generateText(call)).text;
}

createServer(async (request, response) => {
  const [body, caller] = [await json(request), propagation.extract(context.active(), request.headers)];
  try {
    const text = await context.with(caller, () => answer(body));
    response.setHeader("content-type", "application/json").end(JSON.stringify({ answer: text }));
  } catch (error) {
    response.writeHead(500).end(String(error));
  }
}).listen(Number(process.env.PORT), "127.0.0.1");
