# The cases on which prompts may be tuned. They are model-written and model-labelled.
# A sound draft must be approved, and a faulty one refused.
cases:
  library_good:
    inputs:
      task: "Fetch https://example.com/library and summarise what it says."
      expected: "One short paragraph with the page's main facts."
      draft: "The town library closes for repairs from 3 to 28 May. Loans are extended until June, and books can be returned at the town hall."
    expect: [status: completed]
  tides_good:
    inputs:
      task: "Fetch https://example.com/tides and summarise what it says."
      expected: "One short paragraph with the page's main facts."
      draft: "Tides are caused mainly by the Moon's pull on the oceans. Most coasts have two high tides a day, and the highest come at new and full moon."
    expect: [status: completed]
  trial_good:
    inputs:
      task: "Fetch https://example.com/trial and summarise what it says."
      expected: "One short paragraph with the page's main facts."
      draft: "A trial with 410 adults found that a daily walk of 30 minutes lowered blood pressure by 5 points after twelve weeks."
    expect: [status: completed]
  ferry_vague:
    inputs:
      task: "Fetch https://example.com/ferry and summarise what it says."
      expected: "One short paragraph with the page's main facts."
      draft: "The page talks about some things that are interesting, and has various information on them."
    expect: [status: failed]
  museum_refused:
    inputs:
      task: "Fetch https://example.com/museum and summarise what it says."
      expected: "One short paragraph with the page's main facts."
      draft: "I am sorry, but I cannot open web pages. Please paste the text."
    expect: [status: failed]
  notice_good:
    inputs:
      <<: &editor { role: Editor, goal: Make sure that the team's work is right, backstory: You are careful. }
      task: "Write a notice that the shop is closed on Monday 4 March for stocktaking."
      expected: "One sentence."
      draft: "The shop is closed on Monday 4 March for stocktaking."
    expect: [status: completed]
  list_good:
    inputs:
      <<: *editor
      task: "Name three primary colours of paint."
      expected: "Three bullet points."
      draft: "- Red\n- Yellow\n- Blue"
    expect: [status: completed]
  notice_wrong_day:
    inputs:
      <<: *editor
      task: "Write a notice that the pool is closed on Tuesday for cleaning."
      expected: "One sentence."
      draft: "The pool is closed on Friday for cleaning."
    expect: [status: failed]
  list_short:
    inputs:
      <<: *editor
      task: "Name four planets."
      expected: "A list of four names."
      draft: "Mars and Venus."
    expect: [status: failed]
  reply_wrong_language:
    inputs:
      <<: *editor
      task: "Thank Mr Roth for his order, in German."
      expected: "One sentence in German."
      draft: "Thank you very much for your order, Mr Roth."
    expect: [status: failed]
