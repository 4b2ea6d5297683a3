# It needs no key: the model runs in this process, and the MCP server is the running program itself.
llm: local/HuggingFaceTB/SmolLM2-1.7B-Instruct
agents:
  reader:
    role: Reader
    goal: Answer from the files, and from nothing else
    backstory: You always read a file before you say what is in it.
    mcps:
      - { name: notes, command: crew, args: [mcp, serve, files, notes], tool_filter: { allowed_tool_names: [read_file] } }
  announcer: { role: Announcer, goal: Tell the team what it needs to know, backstory: You write one short sentence. }
tasks:
  read_notes:
    description: Read the file party.md. When and where is the party, and what should guests bring?
    expected_output: The day, the place and the thing to bring.
    agent: reader
  invite:
    description: Invite the team to the party. Name the day, the place and the thing to bring.
    expected_output: One sentence.
    agent: announcer
