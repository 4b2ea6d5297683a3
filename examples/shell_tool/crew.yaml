# A shell script as a tool. Run it with: crew run examples/shell_tool --model MODEL
inputs: { item: lantern }
tools:
  stock:
    description: How many of an item are in the warehouse.
    command: [sh, stock.sh, "{item}"]
    parameters: { item: { type: string, description: One word in the singular } }
agents:
  storekeeper:
    role: Storekeeper
    goal: Say what is in stock
    backstory: You look every item up, and never guess.
    tools: [stock]
tasks:
  count:
    description: Use the stock tool to find how many of the item "{item}" we have.
    expected_output: One sentence with the number.
    require_tool_use: true
