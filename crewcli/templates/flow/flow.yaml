# yaml-language-server: $schema=.schemas/flow.json
schema: crewai.flow/v1
name: @@name@@
description: Sorts a customer's message, refunds the order if that is asked for, and drafts a reply for a reviewer.

state:
  type: json_schema
  json_schema:
    type: object
    required: [order, message]
    properties:
      order: { type: string, description: The number of the order }
      message: { type: string, description: What the customer wrote }
      done: { type: string, default: Nothing was changed., description: What was done about it }
      notes: { type: array, items: { type: string }, default: [], description: What the reviewer asked for }

config:
  max_method_calls: 5   # at most five drafts

tools:
  shop:
    python: shop.py
    safe_to_repeat: [find_order]
    require_approval: [{ tool: refund, when: amount > 50 }]

methods:
  look_up:
    start: true
    do: { call: tool, ref: shop/find_order, with: { order: "${state.order}" } }

  classify:
    listen: look_up
    router: true
    emit: [refund, question]
    do:
      call: agent
      with:
        role: Support clerk
        goal: Sort each message
        backstory: You choose refund only when the customer asks for money back.
        input: "The customer wrote: ${state.message}"

  pay_back:
    listen: refund
    do: { call: tool, ref: shop/refund, with: { order: "${state.order}", amount: "${outputs.look_up.total}" } }
    set: { done: "We have refunded ${outputs.look_up.total} euros." }
    on_error: not_refunded   # also when the refund is denied

  hold:
    listen: not_refunded
    do: { call: expression, expr: outputs.pay_back.error }
    set: { done: We have not refunded the order. A colleague will be in touch. }

  draft:
    listen: { or: [question, pay_back, hold, revise] }
    do:
      call: agent
      with:
        role: Support writer
        goal: Write a short, kind reply to the customer
        backstory: You write three sentences at most, and promise nothing beyond the facts.
        input: |
          The customer wrote: ${state.message}
          Their order: ${outputs.look_up}
          What we did: ${state.done}
          Write the reply. ${state.notes.join(' ')}

  review:
    listen: draft
    do: { call: expression, expr: outputs.draft.raw }
    human_feedback:
      message: Send this reply?
      emit: [accept, revise]
    set: { notes: "${state.notes + [outputs.review.feedback]}" }

  send:
    listen: accept
    do: { call: tool, ref: shop/send_reply, with: { order: "${state.order}", text: "${outputs.draft.raw}" } }

output: ${outputs.draft.raw}
