# A web API as tools, from its own OpenAPI document. In this folder, with FastAPI and Uvicorn installed:
#   uvicorn shop:app
#   crew run --model MODEL
inputs: { order: 1042 }
tools:
  shop:
    openapi: ${SHOP_URL:-http://127.0.0.1:8000}/openapi.json
    required: true
    require_approval: [{ tool: refund, when: amount > 100 }]
agents:
  clerk:
    role: Support clerk
    goal: Tell customers about their orders
    backstory: You look every order up, and never guess.
    tools: [shop]
tasks:
  track:
    description: Look up order {order}. Which carrier has it, and on which day does it arrive?
    expected_output: One sentence with the carrier and the day.
    require_tool_use: true
