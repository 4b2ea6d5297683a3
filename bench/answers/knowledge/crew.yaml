description: A question is answered from three short documents, with its source.
knowledge_sources: [.]
limits: { max_requests: 6 }

agents:
  assistant: { role: Office assistant, goal: Answer from the company's documents, backstory: You say so when they do not tell. }

tasks:
  answer:
    description: "{question}"
    expected_output: A short answer, and then its source in square brackets.
    cite_sources: true
