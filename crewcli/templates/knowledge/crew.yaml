# yaml-language-server: $schema=.schemas/crew.json
name: @@name@@
description: Answers a question from the documents in knowledge/, and says where the answer stands.

# Every file in the folder: PDF, Word, PowerPoint, Excel, CSV, HTML, Markdown, JSON or text.
knowledge_sources: [knowledge]

# Also find passages that have the meaning of a question and not its words. It downloads 90 MB once.
# embedder: local/sentence-transformers/all-MiniLM-L6-v2

# Each user has a memory of their own.
memory:
  scope: user/{user}

inputs:
  user: me
