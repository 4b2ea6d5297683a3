# The cases on which prompts may be tuned. They are model-written and model-labelled.
cases:
  car:
    inputs: { question: "What do I get for driving my own car?" }
    expect:
      - retrieved: travel.md
      - contains: ["31", travel.md]
  headset:
    inputs: { question: "Where can I get a headset?" }
    expect:
      - retrieved: equipment.md
      - contains: [B12, equipment.md]
  moving:
    inputs: { question: "Do I get time off for a move?" }
    expect:
      - retrieved: leave.md
      - matches: (?i)one|1
      - contains: leave.md
