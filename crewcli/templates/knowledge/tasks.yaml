# yaml-language-server: $schema=../.schemas/tasks.json
answer:
  description: "{question}"
  expected_output: A short answer, and then its source in square brackets.
  agent: assistant
  cite_sources: true
