# The cases on which prompts may be tuned. They are model-written and model-labelled.
cases:
  two_items:
    inputs: { message: "Please mail me 2 lamps and a chair. Call 555-0111 if needed." }
    expect:
      - check: json['items'] | map(attribute='count') | list == [2, 1]
      - check: json.delivery == 'post'
      - check: json.phone == '555-0111'
  no_phone:
    inputs: { message: "I will come by for three kettles." }
    expect:
      - check: json['items'] | map(attribute='count') | list == [3]
      - check: json.delivery == 'pickup'
      - check: json.phone is none
  corrected:
    inputs: { message: "Send 5 mugs, no, make that 6." }
    expect:
      - check: json['items'] | map(attribute='count') | list == [6]
      - check: json.delivery == 'post'
      - check: json.phone is none
