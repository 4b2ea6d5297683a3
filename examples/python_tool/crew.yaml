# A Python function as a tool. Run it with: crew run examples/python_tool --model MODEL
inputs: { kilograms: 12, zone: islands }
tools:
  shipping: { python: shipping.py }
agents:
  clerk:
    role: Shipping clerk
    goal: Quote the right price
    backstory: You look every price up, and never guess.
    tools: [shipping]
tasks:
  quote:
    description: Use the postage tool to find what it costs to send {kilograms} kilograms to the zone "{zone}".
    expected_output: One sentence with the price.
    require_tool_use: true
