# yaml-language-server: $schema=.schemas/evals.json
# `crew eval` runs each case, and says how many pass. `crew eval add RUN` turns a run that went wrong into one.
expect:
  - max_requests: 8   # of every case

cases:
  tides:
    inputs: { topic: ocean tides }
    expect:
      - matches: (?i)moon|lunar
  bees:
    inputs: { topic: honey bees }
    expect:
      - matches: (?i)pollinat|honey
      # A model can check what no pattern can. Name a strong one under `judge`, at the top.
      # - judge: It is one paragraph, for a reader who is new to the topic.
