# The cases whose score is reported. Never tune on them. They are model-written and model-labelled.
cases:
  dozen:
    inputs: { message: "A dozen candles and 4 plates, I'll fetch them myself. My number is 555-0190." }
    expect:
      - check: json['items'] | map(attribute='count') | list == [12, 4]
      - check: json.delivery == 'pickup'
      - check: json.phone == '555-0190'
  no_phone:
    inputs: { message: "Could you ship one rug to my home?" }
    expect:
      - check: json['items'] | map(attribute='count') | list == [1]
      - check: json.delivery == 'post'
      - check: json.phone is none
  withdrawn:
    inputs: { message: "Post me 3 towels and 2 pillows. On second thought, no pillows." }
    expect:
      - check: json['items'] | map(attribute='count') | list == [3]
      - check: json.delivery == 'post'
      - check: json.phone is none
  german:
    inputs: { message: "Ich hole morgen zwei Vasen ab. Telefon: 555-0123." }
    expect:
      - check: json['items'] | map(attribute='count') | list == [2]
      - check: json.delivery == 'pickup'
      - check: json.phone == '555-0123'
