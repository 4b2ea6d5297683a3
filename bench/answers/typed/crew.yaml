description: A message becomes a record with an enum, a list of objects and a field that may be null.

agents:
  clerk: { role: Order clerk, goal: Write down what each customer orders, backstory: You add nothing that was not said. }

tasks:
  record:
    description: "Write down this order: {message}"
    expected_output: The items, the way of delivery, and the phone number if there is one.
    output_json:
      type: object
      properties:
        items:
          type: array
          items:
            type: object
            properties: { name: { type: string }, count: { type: integer } }
            required: [name, count]
        delivery: { enum: [pickup, post] }
        phone: { type: [string, "null"] }
      required: [items, delivery, phone]
