name: desk
knowledge_sources: [rules.md, { content: We open at nine., chunk_size: 200 }]
knowledge_config: { results_limit: 3, language: de }
embedder: openai/text-embedding-3-small
memory: { scope: "customer/{id}", extract: true }
agents:
  clerk: { role: Clerk, goal: Answer, backstory: Brief., skills: [skills], memory: false, knowledge_sources: [own.md] }
tasks:
  answer: { description: Answer., expected_output: A line., input_files: [bill.pdf] }
