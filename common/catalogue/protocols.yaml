# Chat protocols over HTTP. `config` holds the keys of an HTTP target that `protocol: NAME` stands for, and a target's own
# keys go over them. `copied` is for `init`: see `Copied` in common/src/provider/protocol.rs.

- name: vercel-ai
  title: the Vercel AI SDK's UI message stream
  copied:
    response: '(?m)^data: ?\{"type": ?"(start-step|text-delta|text-start|tool-input-\w+)"'
    sessionKey: id
  config:
    body: { id: "{{sessionId}}", messages: "{{messages}}", trigger: submit-message }
    messageFormat: { id: "{{id}}", role: "{{role}}", parts: [{ type: text, text: "{{text}}" }] }
    stream:
      format: sse
      text: { when: { type: text-delta }, path: delta }
      newMessage: { when: { type: text-start } }
      reasoning: { when: { type: reasoning-delta }, path: delta }
      toolCalls: { when: { type: [tool-input-start, tool-input-delta, tool-input-available, tool-input-error] } }
      toolResults: { when: { type: [tool-output-available, tool-output-error] } }
      sources: { when: { type: [source-url, source-document] } }
      error: { when: { type: [error, abort] } }

- name: vercel-ai-4
  title: the data stream of version 4 of the Vercel AI SDK
  copied:
    response: '\A([0-9a-k]:["{\[].*\n)*[0de]:["{]'
    sessionKey: id
  config:
    body: { id: "{{sessionId}}", messages: "{{messages}}" }
    stream:
      format: prefixed
      text: { event: "0" }
      newMessage: { event: f }
      reasoning: { event: g }
      toolCalls: { event: ["9", b, c] }
      toolResults: { event: a }
      sources: { event: h }
      error: { event: "3" }

- name: ag-ui
  title: AG-UI
  copied:
    response: '"type": ?"RUN_STARTED"'
  config:
    headers: { accept: text/event-stream }
    body:
      threadId: "{{sessionId}}"
      runId: "{{messageId}}"
      messages: "{{messages}}"
      state: {}
      tools: []
      context: []
      forwardedProps: {}
    messageFormat: { id: "{{id}}", role: "{{role}}", content: "{{text}}" }
    stream:
      format: sse
      text:
        - { when: { type: [TEXT_MESSAGE_CONTENT, TEXT_MESSAGE_CHUNK] }, path: delta }
        - { when: { type: MESSAGES_SNAPSHOT }, each: "messages[new][role=assistant]", path: content }
      newMessage: { when: { type: TEXT_MESSAGE_START } }
      reasoning:
        when: { type: [REASONING_MESSAGE_CONTENT, REASONING_MESSAGE_CHUNK, THINKING_TEXT_MESSAGE_CONTENT] }
        path: delta
      toolCalls:
        - { when: { type: [TOOL_CALL_START, TOOL_CALL_ARGS, TOOL_CALL_CHUNK] } }
        - { when: { type: MESSAGES_SNAPSHOT }, path: "messages[new].toolCalls[*]" }
      toolResults:
        - { when: { type: TOOL_CALL_RESULT } }
        - { when: { type: MESSAGES_SNAPSHOT }, path: "messages[role=tool]" }
      error: { when: { type: RUN_ERROR } }
      done: { when: { type: RUN_FINISHED } }

- name: langgraph
  title: LangGraph's server
  copied:
    request: '(?s)/(runs(/stream|/wait)?|commands)\n.*"assistant_id"'
    url: ['(/threads/[^/]+)?/(runs(/stream|/wait)?|commands)$', "/threads/{{sessionId}}/runs/stream"]
    within: /params
    replace: [/input/messages, /if_not_exists, /stream_mode, /stream_subgraphs, /checkpoint, /checkpoint_id, /command]
  config:
    body:
      assistant_id: agent
      input: { messages: [{ type: human, content: "{{prompt}}" }] }
      if_not_exists: create
      stream_mode: [values, updates, messages-tuple]
      stream_subgraphs: true
    stream:
      whole: true
      text:
        - event: [values, message]
          each: ["messages[new][type=ai]", "messages[new][role=assistant]"]
          path: [content, "content[*]", "content[type=text].text"]
        - { event: [values, updates, message], each: "__interrupt__[*]", path: [value, value.question, value.message] }
        # A state with no messages. Its last answer is still in the state when a turn starts, so only an update counts.
        - { event: updates, each: "*[messages=]", path: [answer, final_answer, response, reply, output, result, generation] }
      interim: { event: "messages*", path: ["[type=AIMessageChunk].content", "[type=AIMessageChunk].content[*].text"] }
      reasoning:
        event: [values, message]
        each: "messages[new][type=ai]"
        path: ["content[*].thinking", "content[*].reasoning", "content[*].summary[*].text", additional_kwargs.reasoning_content]
      toolCalls: { event: ["values*", message], path: ["*[new].tool_calls[*]", "*[new].invalid_tool_calls[*]"] }
      toolResults: { path: ["*[type=tool]", "[type=tool]", "*.*[type=tool]", "*[role=tool]", "*.*[role=tool]"] }
      error: [{ event: error }, __error__]

- name: gradio
  title: Gradio
  config:
    body: { data: ["{{prompt}}", null], fn_index: 0, session_hash: "{{sessionId}}" }
    messageFormat: { role: "{{role}}", content: [{ type: text, text: "{{text}}" }] }
    later: { url: "data?session_hash={{sessionId}}" }
    stream:
      whole: true
      text:
        when: { msg: process_completed }
        each:
          - output.data[*][new][metadata.title=][role=assistant|]
          - output.data[*].value[new][metadata.title=][role=assistant|]
        path: ["", content, text, "content[*]", "content[*].text", "[-1]"]
      interim: { when: { msg: process_generating }, path: ["output.data[*]", "output.data[*][0=append][2]"] }
      reasoning:
        when: { msg: process_completed }
        each: ["output.data[*][new][metadata.title]", "output.data[*].value[new][metadata.title]"]
        path: [metadata.title, content, "content[*].text"]
      error:
        - when: { msg: process_completed, success: false }
        - when: { msg: [unexpected_error, queue_full, Server stopped unexpectedly.] }
      done: { when: { msg: process_completed } }

- name: openai
  title: OpenAI's chat completions
  copied:
    response: '"choices": ?\[\s*\{[^\]]*"(message|delta)": ?\{'
  config:
    body: { messages: "{{messages}}" }
    # An application that runs its own tools does not list their calls.
    showsToolCalls: false
    hasTools: false
    stream:
      whole: true
      text:
        path:
          - choices[0].delta.content
          - choices[0].delta.refusal
          - choices[*].message.content
          - choices[*].message.content[type=text].text
          - choices[0].message.refusal
      reasoning: { path: ["choices[0].*.reasoning_content", "choices[0].*.reasoning"] }
      toolCalls: { path: ["choices[0].delta.tool_calls[*]", "choices[0].message.tool_calls[*]"] }
      sources: citations
      blocked: { when: { "choices[0].finish_reason": content_filter } }

- name: openai-responses
  title: OpenAI's Responses
  copied:
    response: '"object": ?"response"|"type": ?"response\.created"'
  config:
    body: { input: "{{messages}}" }
    showsToolCalls: false
    hasTools: false
    stream:
      whole: true
      within: response
      sessionId: { when: { object: response }, path: id }
      text:
        - { when: { type: [response.output_text.delta, response.refusal.delta] }, path: delta }
        - { each: "output[type=message]", path: ["content[*].text", "content[*].refusal"] }
      newMessage: { when: { type: response.output_item.added } }
      reasoning: { each: "output[type=reasoning]", path: ["summary[*].text", "content[*].text"] }
      toolCalls: { path: ["output[type=function_call|mcp_call|custom_tool_call]", "item[status=completed][type=function_call|mcp_call|custom_tool_call]"] }
      toolResults: output[type=function_call_output]
      blocked: { when: { incomplete_details.reason: content_filter } }
      error: [error, { when: { type: error } }]

- name: a2a-jsonrpc
  title: A2A over JSON-RPC
  copied:
    request: '"method":"Send(Streaming)?Message"'
    replace: [/id, /params/message]
  config:
    headers: { a2a-version: "1.0" }
    body:
      jsonrpc: "2.0"
      id: "{{messageId}}"
      method: SendMessage
      params:
        message: &a2a-message
          messageId: "{{messageId}}"
          contextId: "{{sessionId|or_absent}}"
          taskId: "{{taskId|or_absent}}"
          role: ROLE_USER
          parts: [{ text: "{{prompt}}" }]
    later: { url: "", body: { jsonrpc: "2.0", id: "{{messageId}}", method: GetTask, params: { id: "{{response.id}}" } } }
    # A2A has no form for a tool call. Those that Google's ADK sends are read.
    showsToolCalls: false
    hasTools: false
    stream: &a2a-stream
      whole: true
      within: [result, task, message, statusUpdate, artifactUpdate]
      text:
        - { when: { append: true }, path: ["artifact.parts[*].text"] }
        - when: { append: [null, false] }
          each:
            - "[role=ROLE_AGENT|agent]"
            - artifact
            - artifacts[*]
            - status[state=TASK_STATE_COMPLETED|TASK_STATE_INPUT_REQUIRED|TASK_STATE_AUTH_REQUIRED|TASK_STATE_REJECTED].message
            - status[state=completed|input-required|auth-required|rejected].message
          path: &a2a-parts ["parts[*].text", "content[*].text", "parts[metadata.adk_type=][data].data"]
      interim:
        - { path: ["status[state=TASK_STATE_WORKING|working].message.parts[*].text", "status[state=TASK_STATE_WORKING].message.content[*].text"] }
        - { when: { status.state: [TASK_STATE_COMPLETED, completed] }, each: "history[new][role=ROLE_AGENT|agent]", path: *a2a-parts }
      toolCalls:
        path:
          - status.message.parts[metadata.adk_type=function_call].data
          - history[new].parts[metadata.adk_type=function_call].data
      toolResults:
        path:
          - status.message.parts[metadata.adk_type=function_response].data
          - history[*].parts[metadata.adk_type=function_response].data
      sessionId: contextId
      extract:
        taskId: { when: { status.state: [TASK_STATE_INPUT_REQUIRED, input-required] }, path: [taskId, id] }
      blocked: { when: { status.state: [TASK_STATE_REJECTED, rejected] }, path: status.state }
      error:
        - error
        - when: { status.state: [TASK_STATE_FAILED, TASK_STATE_CANCELED, TASK_STATE_CANCELLED, failed, canceled] }
      done:
        - when: { role: [ROLE_AGENT, agent] }
        - status[state=TASK_STATE_COMPLETED|TASK_STATE_INPUT_REQUIRED|TASK_STATE_AUTH_REQUIRED|TASK_STATE_REJECTED]
        - status[state=completed|input-required|auth-required|rejected]

- name: a2a-0.3-jsonrpc
  title: A2A 0.3 over JSON-RPC
  copied:
    request: '"method":"message/(send|stream)"'
    replace: [/id, /params/message]
  config:
    body:
      jsonrpc: "2.0"
      id: "{{messageId}}"
      method: message/send
      params:
        message:
          kind: message
          messageId: "{{messageId}}"
          contextId: "{{sessionId|or_absent}}"
          taskId: "{{taskId|or_absent}}"
          role: user
          parts: [{ kind: text, text: "{{prompt}}" }]
    later: { url: "", body: { jsonrpc: "2.0", id: "{{messageId}}", method: tasks/get, params: { id: "{{response.id}}" } } }
    showsToolCalls: false
    hasTools: false
    stream: *a2a-stream

- name: a2a-0.3-rest
  title: A2A 0.3 over REST
  copied:
    request: '(?s)/v1/message:(send|stream)\n.*"content":\['
    replace: [/message]
  config:
    body:
      message:
        messageId: "{{messageId}}"
        contextId: "{{sessionId|or_absent}}"
        taskId: "{{taskId|or_absent}}"
        role: ROLE_USER
        content: [{ text: "{{prompt}}" }]
    later: { url: "tasks/{{response.id}}" }
    showsToolCalls: false
    hasTools: false
    stream: *a2a-stream

- name: a2a-rest
  title: A2A over REST
  copied:
    request: '/message:(send|stream)\n'
    replace: [/message]
  config:
    headers: { a2a-version: "1.0" }
    body: { message: *a2a-message }
    later: { url: "tasks/{{response.id}}" }
    showsToolCalls: false
    hasTools: false
    stream: *a2a-stream
