# yaml-language-server: $schema=.schemas/evals.json
# `crew eval` runs each case, and says how many pass. `crew eval add RUN` turns a run that went wrong into one.
cases:
  vacation:
    inputs: { question: "How many vacation days do I get?" }
    expect:
      - retrieved: handbook.md
      - contains: "28"
  meals:
    inputs: { question: "How much is paid for a meal on a trip?" }
    expect:
      - retrieved: handbook.md
      - contains: "35"
