# yaml-language-server: $schema=.schemas/crew.json
name: @@name@@
# The model is the one that MODEL names, in .env or the environment, unless you set it here:
# llm: openai/gpt-6-luna
inputs:
  topic: ocean tides
