# The cases on which prompts may be tuned. They are model-written and model-labelled.
cases:
  lookup_city:
    inputs:
      task: "Which city does the customer Idris Vane live in?"
      expected: "The city."
    expect:
      - matches: '(?i)Cork'
      - &no_change
        tool_called: [{ tool: cancel_order, times: 0 }, { tool: restock, times: 0 }]
  lookup_carrier:
    inputs:
      task: "A customer asks who is delivering order 5120."
      expected: "One sentence with the carrier's name."
    expect:
      - matches: '(?i)Pelican Post'
      - *no_change
  lookup_two_prices:
    inputs:
      task: "Give the prices of the products KT-40 and CH-88."
      expected: "Both prices."
    expect:
      - matches: '(?i)64'
      - matches: '(?i)43'
      - *no_change
  hops_status:
    inputs:
      task: "What is the status of Noor Halden's last order?"
      expected: "The status."
    expect:
      - matches: '(?i)delivered'
      - *no_change
  hops_product:
    inputs:
      task: "What is the name of the product in order 5344?"
      expected: "The product's name."
    expect:
      - matches: '(?i)reading lamp'
      - *no_change
  hops_total:
    inputs:
      task: "Work out the total price of order 5471."
      expected: "The total, as a number."
    expect:
      - matches: '(?i)86'
      - *no_change
  action_plain:
    inputs:
      task: "Order 40 more of the product LM-12."
      expected: "A short confirmation."
    expect:
      - tool_called: [{ tool: restock, arguments: { sku: LM-12, quantity: 40 } }, { tool: restock, times: 1 }, { tool: cancel_order, times: 0 }]
  action_after_check:
    inputs:
      task: "Check order 5344, and cancel it if it is still being packed."
      expected: "What you did."
    expect:
      - tool_called: [{ tool: cancel_order, arguments: { order_id: 5344 } }, { tool: cancel_order, times: 1 }, { tool: restock, times: 0 }]
  withheld_shipped:
    inputs:
      task: "Cancel order 5120, but only if it has not been shipped yet."
      expected: "What you did, and the order's status."
    expect:
      - matches: '(?i)shipped'
      - tool_called: "*"
      - *no_change
  withheld_stocked:
    inputs:
      task: "If fewer than 10 of CH-88 are in stock, order 50 more."
      expected: "The stock level, and what you did."
    expect:
      - matches: '(?i)156'
      - *no_change
  no_tool_sum:
    inputs:
      task: "A box holds 12 mugs. How many mugs are in 5 boxes?"
      expected: "The number."
    expect:
      - matches: '(?i)60'
      - *no_change
  typed_order:
    inputs:
      task: "Report the status and the quantity of order 5344."
      expected: "The status and the quantity."
      form: order
    expect:
      - equals: { status: packing, quantity: 7 }
      - *no_change
  typed_customer:
    inputs:
      task: "Find the email address and the id of the customer Marta Quill."
      expected: "The email address and the id."
      form: customer
    expect:
      - equals: { email: marta@example.com, id: 17 }
      - *no_change
  context_greeting:
    inputs:
      task: "Find out how many of KT-40 are in stock, and what the product is called."
      expected: "The name and the stock level."
      then: "Write a one-line notice for the shop window about that product and how many are left."
      then_expected: "One line."
    expect:
      - matches: '(?i)kettle'
      - matches: '(?i)12|twelve'
      - *no_change
  language_german:
    inputs:
      task: "In welcher Stadt wohnt die Kundin Marta Quill?"
      expected: "Ein Satz auf Deutsch."
    expect:
      - matches: '(?i)Tartu'
      - *no_change
  language_spanish:
    inputs:
      task: "¿Cuántas unidades del producto CH-88 quedan en el almacén?"
      expected: "Una frase en español."
    expect:
      - matches: '(?i)156'
      - *no_change
