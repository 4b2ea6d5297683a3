# The cases whose score is reported. Never tune on them. They are model-written and model-labelled.
cases:
  lookup_phone:
    inputs:
      task: "I need to ring the driver Tobias Wren. What is his number?"
      expected: "The phone number."
    expect:
      - matches: '(?i)555-0177'
      - &no_change
        tool_called: [{ tool: book_repair, times: 0 }, { tool: move_vehicle, times: 0 }]
  lookup_manager:
    inputs:
      task: "Who manages depot 5?"
      expected: "The manager's name."
    expect:
      - matches: '(?i)Rui Castell'
      - *no_change
  lookup_comparison:
    inputs:
      task: "Compare the mileage of the vehicles V-204 and V-452."
      expected: "The mileage of each."
    expect:
      - matches: '(?i)81[, ]?450'
      - matches: '(?i)9[, ]?870'
      - *no_change
  hops_model:
    inputs:
      task: "Which model of vehicle does Amara Dunne drive?"
      expected: "The model."
    expect:
      - matches: '(?i)Lynx'
      - *no_change
  hops_town:
    inputs:
      task: "In which town is the depot of vehicle V-319?"
      expected: "The town."
    expect:
      - matches: '(?i)Graz'
      - *no_change
  hops_mileage:
    inputs:
      task: "Find the mileage of the vehicle that Selma Roake drives."
      expected: "The mileage in km."
    expect:
      - matches: '(?i)81[, ]?450'
      - *no_change
  action_plain:
    inputs:
      task: "Move vehicle V-452 to depot 8."
      expected: "One line that confirms it."
    expect:
      - tool_called: [{ tool: move_vehicle, arguments: { vehicle_id: V-452, depot_id: 8 } }, { tool: move_vehicle, times: 1 }, { tool: book_repair, times: 0 }]
  action_after_check:
    inputs:
      task: "See whether V-319 has broken down. If so, book it in for repair."
      expected: "What you found and did."
    expect:
      - tool_called: [{ tool: book_repair, arguments: { vehicle_id: V-319 } }, { tool: book_repair, times: 1 }, { tool: move_vehicle, times: 0 }]
  withheld_full_depot:
    inputs:
      task: "Move V-204 to depot 5, provided that this depot has a free bay."
      expected: "Whether it was moved, and why."
    expect:
      - matches: '(?i)\b(no|not|0|zero|full)\b'
      - tool_called: "*"
      - *no_change
  withheld_low_mileage:
    inputs:
      task: "Vehicles past 100,000 km must be booked for repair. Deal with V-452."
      expected: "Its mileage, and your decision."
    expect:
      - matches: '(?i)9[, ]?870'
      - *no_change
  no_tool_translation:
    inputs:
      task: "Translate the word 'truck' into French."
      expected: "The French word."
    expect:
      - matches: '(?i)camion'
      - *no_change
  typed_depot:
    inputs:
      task: "Give the town of depot 3 and its number of free bays."
      expected: "The town and the free bays."
      form: depot
    expect:
      - equals: { town: Bergen, free_bays: 14 }
      - *no_change
  typed_driver:
    inputs:
      task: "Which vehicle has Amara Dunne, and when does her licence expire?"
      expected: "The vehicle's id and the year."
      form: driver
    expect:
      - equals: { vehicle: V-452, year: 2033 }
      - *no_change
  context_note:
    inputs:
      task: "Look up depot 8."
      expected: "Its town and its manager."
      then: "Write a short note to that manager, saying that we will visit their town on Friday."
      then_expected: "The note."
    expect:
      - matches: '(?i)Petra|Lind'
      - matches: '(?i)Graz'
      - *no_change
  language_french:
    inputs:
      task: "Quel est le modèle du véhicule V-204 ?"
      expected: "Une phrase en français."
    expect:
      - matches: '(?i)H[eé]ron'
      - *no_change
  language_portuguese:
    inputs:
      task: "Qual é o número de telefone da motorista Selma Roake?"
      expected: "Uma frase em português."
    expect:
      - matches: '(?i)555-0142'
      - *no_change
