# The cases whose score is reported. Never tune on them. They are model-written and model-labelled.
cases:
  london:
    inputs: { question: "How much may a hotel in London cost?" }
    expect:
      - retrieved: travel.md
      - contains: ["190", travel.md]
  lost:
    inputs: { question: "My laptop is gone. Whom do I ring?" }
    expect:
      - retrieved: equipment.md
      - contains: ["4410", equipment.md]
  parents:
    inputs: { question: "How long is parental leave?" }
    expect:
      - retrieved: leave.md
      - contains: ["16", leave.md]
  flight:
    inputs: { question: "Who has to agree to a flight?" }
    expect:
      - retrieved: travel.md
      - matches: (?i)finance
      - contains: travel.md
