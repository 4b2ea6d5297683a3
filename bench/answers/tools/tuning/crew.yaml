description: One agent with five tools. A case gives a task, and may give a second one or ask for a typed form.
limits: { max_requests: 12 }
inputs: { form: text, then: "", then_expected: "" }

agents:
  agent:
    role: Shop assistant
    goal: Help the staff of an online shop
    backstory: You have worked at the shop for years.
    mcps: [{ name: shop, command: python3, args: [../../server.py, shop] }]

tasks:
  text: { description: "{task}", expected_output: "{expected}", condition: inputs.form == 'text' }
  then: { description: "{then}", expected_output: "{then_expected}", condition: inputs.then }
  order:
    description: "{task}"
    expected_output: "{expected}"
    condition: inputs.form == 'order'
    output_json:
      type: object
      properties: { status: { type: string }, quantity: { type: integer } }
      required: [status, quantity]
  customer:
    description: "{task}"
    expected_output: "{expected}"
    condition: inputs.form == 'customer'
    output_json:
      type: object
      properties: { email: { type: string }, id: { type: integer } }
      required: [email, id]
