tools:
  shout:
    description: Shouts.
    command: [sh, -c, "tr a-z A-Z"]
    parameters: { text: string }
    require_approval: [{ tool: shout, when: "text == 'fire'" }]
  lookups: { python: "tools.py:lookup", call_timeout: 5 }
  shop: { openapi: shop.yaml, base_url: "https://shop.example", headers: { X-Key: "${SHOP_KEY}" }, read_only: true }
agents:
  clerk:
    role: Clerk
    goal: G
    backstory: B
    tools: [shout, lookups, shop]
    require_approval: [{ tool: lookup, when: id > 9 }]
tasks:
  work:
    description: Work.
    expected_output: E
    guardrail: { command: [grep, -q, DONE] }
    review: { agent: clerk, max_rounds: 3, on_reject: fail }
