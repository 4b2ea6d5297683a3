description: A receptionist with no tools must ask the right one of two coworkers.
limits: { max_requests: 12 }

agents:
  receptionist:
    role: Receptionist
    goal: Get each caller an answer
    backstory: You have no records of your own, so you ask the coworker who has them.
    allow_delegation: true
  shop:
    role: Shop assistant
    goal: Look up customers, orders and products
    backstory: You are exact.
    mcps: [{ name: shop, command: python3, args: [../server.py, shop] }]
  fleet:
    role: Fleet coordinator
    goal: Look up drivers, vehicles and depots
    backstory: You are exact.
    mcps: [{ name: fleet, command: python3, args: [../server.py, fleet] }]

tasks:
  answer: { description: "{question}", expected_output: One sentence with the answer., agent: receptionist }
