description: A critic reviews a draft that the case gives. The run completes if it approves, and fails if it does not.

agents:
  writer:
    role: Writer
    goal: Hand in the draft
    backstory: "<draft>{draft}</draft>"
    # It is scripted, so that every critic sees the same draft: see writer.py.
    llm: { model: openai/scripted, base_url: "${WRITER_URL}" }
  critic:
    role: "{role}"
    goal: "{goal}"
    backstory: "{backstory}"

# The critic of `crew new --template reflection`.
inputs:
  role: Critic
  goal: Approve a summary only when it is clear, specific and brief
  backstory: You ask for one or two concrete changes at a time, and you do not quibble.

tasks:
  work:
    description: "{task}"
    expected_output: "{expected}"
    agent: writer
    review: { agent: critic, max_rounds: 1, on_reject: fail }
