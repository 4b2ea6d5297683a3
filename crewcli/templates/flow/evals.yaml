# yaml-language-server: $schema=.schemas/evals.json
# `crew eval` runs each case, and says how many pass. `crew eval add RUN` turns a run that went wrong into one.
dry_run: true       # no refund is paid, and no reply is sent
answers: [accept]   # what the reviewer says

cases:
  broken_lamp:
    inputs: { order: A-2, message: It came broken. I want my money back. }
    expect:
      - tool_called: { tool: refund, arguments: { amount: 80 } }
  late_mug:
    inputs: { order: A-1, message: "When will my mug arrive?" }
    expect:
      - tool_not_called: refund
      - contains: Friday
