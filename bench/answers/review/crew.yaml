description: A critic reviews a draft that the case gives. The run completes if it approves, and fails if it does not.

tools:
  fetch_page:
    description: Gives its text back, as `fetch` would give a page.
    command: [printf, "Contents of https://example.com/news:\n%s", "{text}"]
    parameters: { text: string }

agents:
  writer:
    role: Writer
    goal: Hand in the draft
    backstory: "<page>{page}</page><draft>{draft}</draft>"
    tools: [fetch_page]
    # It is scripted, so that every critic sees the same draft: see writer.py.
    llm: { model: openai/scripted, base_url: "${WRITER_URL}" }
  critic:
    role: "{role}"
    goal: "{goal}"
    backstory: "{backstory}"

inputs:
  page: ""
  role: Critic
  goal: Approve a summary only when it is clear, specific and brief
  backstory: You ask for one or two concrete changes at a time, and you do not quibble.

tasks:
  work:
    description: "{task}"
    expected_output: "{expected}"
    agent: writer
    review: { agent: critic, max_rounds: 1, on_reject: fail }
