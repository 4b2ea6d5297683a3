description: One agent with five tools. A case gives a task, and may give a second one or ask for a typed form.
limits: { max_requests: 12 }
inputs: { form: text, then: "", then_expected: "" }

agents:
  agent:
    role: Fleet coordinator
    goal: Keep the company's vehicles on the road
    backstory: You are practical and exact.
    mcps: [{ name: fleet, command: python3, args: [../../server.py, fleet] }]

tasks:
  text: { description: "{task}", expected_output: "{expected}", condition: inputs.form == 'text' }
  then: { description: "{then}", expected_output: "{then_expected}", condition: inputs.then }
  depot:
    description: "{task}"
    expected_output: "{expected}"
    condition: inputs.form == 'depot'
    output_json:
      type: object
      properties: { town: { type: string }, free_bays: { type: integer } }
      required: [town, free_bays]
  driver:
    description: "{task}"
    expected_output: "{expected}"
    condition: inputs.form == 'driver'
    output_json:
      type: object
      properties: { vehicle: { type: string }, year: { type: integer } }
      required: [vehicle, year]
