# The cases whose score is reported. Never tune on them. They and their pages are model-written and model-labelled.
# They are for `crew new --template reflection`. The summary must hold a fact, and be approved at its first review.
cases:
  orchard: { inputs: { url: "http://127.0.0.1:8765/orchard.txt" }, expect: [matches: '85'] }
  tram: { inputs: { url: "http://127.0.0.1:8765/tram.txt" }, expect: [matches: '2029'] }
  otters: { inputs: { url: "http://127.0.0.1:8765/otters.txt" }, expect: [matches: '(?i)otter'] }
  recall: { inputs: { url: "http://127.0.0.1:8765/recall.txt" }, expect: [matches: '(?i)handle'] }
  sleep: { inputs: { url: "http://127.0.0.1:8765/sleep.txt" }, expect: [matches: '34'] }
  bakery: { inputs: { url: "http://127.0.0.1:8765/bakery.txt" }, expect: [matches: '(?i)employees|cooperative'] }
  comet: { inputs: { url: "http://127.0.0.1:8765/comet.txt" }, expect: [matches: 'June'] }
  pool: { inputs: { url: "http://127.0.0.1:8765/pool.txt" }, expect: [matches: '15'] }
