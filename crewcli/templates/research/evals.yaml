# yaml-language-server: $schema=.schemas/evals.json
# `crew eval` runs each case, and says how many pass. `crew eval add RUN` turns a run that went wrong into one.
cases:
  reserved_domains:
    inputs:
      question: Which top-level domains are reserved for testing and examples?
      urls: ["https://www.rfc-editor.org/rfc/rfc2606.txt"]
    expect:
      - retrieved: rfc2606.txt
      - contains: [.test, .invalid]
