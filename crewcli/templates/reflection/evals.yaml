# yaml-language-server: $schema=.schemas/evals.json
# `crew eval` runs each case, and says how many pass. `crew eval add RUN` turns a run that went wrong into one.
cases:
  reserved_domains:
    inputs: { url: "https://www.iana.org/help/example-domains" }
    expect:
      - tool_called: fetch
      - matches: (?i)documentation
      - max_requests: 7   # the critic approves by its third review
