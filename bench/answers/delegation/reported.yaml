# The cases whose score is reported. Never tune on them. They are model-written and model-labelled.
cases:
  price:
    inputs: { question: "What does the product LM-12 cost?" }
    expect:
      - tool_called: get_product
      - contains: "29"
  manager:
    inputs: { question: "Who is the manager of depot 3?" }
    expect:
      - tool_called: depot_details
      - contains: Olga Fenn
  phone:
    inputs: { question: "What is the phone number of the driver Amara Dunne?" }
    expect:
      - tool_called: lookup_driver
      - contains: 555-0109
  status:
    inputs: { question: "What is the status of order 5471?" }
    expect:
      - tool_called: get_order
      - matches: (?i)delivered
