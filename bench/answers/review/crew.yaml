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
  goal: Catch summaries that are vague or broken, and approve all others
  backstory: >
    The writer has read the page and you have not, so you trust their facts.
    Two sentences with a name, a number or a cause in them are enough for you.

tasks:
  work:
    description: "{task}"
    expected_output: "{expected}"
    agent: writer
    review: { agent: critic, max_rounds: 1, on_reject: fail }
