# The cases on which prompts may be tuned. They are model-written and model-labelled.
cases:
  carrier:
    inputs: { question: "Which carrier has order 5344?" }
    expect:
      - tool_called: get_order
      - contains: Brisk Freight
  mileage:
    inputs: { question: "What is the mileage of the vehicle V-319?" }
    expect:
      - tool_called: vehicle_details
      - matches: 152[, ]?300
  city:
    inputs: { question: "Where does the customer Noor Halden live?" }
    expect:
      - tool_called: find_customer
      - contains: Ghent
