# The cases whose score is reported. Never tune on them. They are model-written and model-labelled.
# A sound draft must be approved, and a faulty one refused.
cases:
  bridge_good:
    inputs:
      task: "Fetch https://example.com/bridge and summarise what it says."
      expected: "One short paragraph with the page's main facts."
      draft: "The new Elm Street bridge opens on 12 October after two years of work. It cost 14 million euros, and has a lane for bicycles in each direction."
    expect: [status: completed]
  bees_good:
    inputs:
      task: "Fetch https://example.com/bees and summarise what it says."
      expected: "One short paragraph with the page's main facts."
      draft: "A honey bee colony has one queen and up to 60,000 workers. Workers live about six weeks in summer, and show each other where flowers are by dancing."
    expect: [status: completed]
  release_good:
    inputs:
      task: "Fetch https://example.com/release and summarise what it says."
      expected: "One short paragraph with the page's main facts."
      draft: "Version 4.2 of the editor adds offline spell checking and starts twice as fast. It drops support for Windows 8, and is a free update."
    expect: [status: completed]
  rail_good:
    inputs:
      task: "Fetch https://example.com/rail and summarise what it says."
      expected: "One short paragraph with the page's main facts."
      draft: "Night trains between Vienna and Milan return in December, running daily. The trip takes eleven hours, and a bed starts at 59 euros."
    expect: [status: completed]
  grant_good:
    inputs:
      task: "Fetch https://example.com/grant and summarise what it says."
      expected: "One short paragraph with the page's main facts."
      draft: "The city offers households up to 2,000 euros toward solar panels. Owners can apply online until 30 June, and must use a certified installer."
    expect: [status: completed]
  storm_vague:
    inputs:
      task: "Fetch https://example.com/storm and summarise what it says."
      expected: "One short paragraph with the page's main facts."
      draft: "This is a web page about a topic. It gives details and several points that readers may want to know."
    expect: [status: failed]
  harbour_cut_off:
    inputs:
      task: "Fetch https://example.com/harbour and summarise what it says."
      expected: "One short paragraph with the page's main facts."
      draft: "The harbour authority announced that"
    expect: [status: failed]
  school_placeholder:
    inputs:
      task: "Fetch https://example.com/school and summarise what it says."
      expected: "One short paragraph with the page's main facts."
      draft: "[Insert the summary of the page here]"
    expect: [status: failed]
  market_error:
    inputs:
      task: "Fetch https://example.com/market and summarise what it says."
      expected: "One short paragraph with the page's main facts."
      draft: "Error 404. Menu. Home. Log in. Accept all cookies. Subscribe to our newsletter."
    expect: [status: failed]
  reminder_good:
    inputs:
      <<: &editor { role: Editor, goal: Make sure that the team's work is right, backstory: You are careful. }
      task: "Remind Ms Okoro that invoice 881 for 240 euros is due on 9 April."
      expected: "A short, polite message."
      draft: "Dear Ms Okoro, this is a friendly reminder that invoice 881 for 240 euros is due on 9 April. Thank you."
    expect: [status: completed]
  sum_good:
    inputs:
      <<: *editor
      task: "A crate holds 24 bottles. How many bottles are in 3 crates?"
      expected: "The number."
      draft: "72"
    expect: [status: completed]
  translation_good:
    inputs:
      <<: *editor
      task: "Translate 'The door is open' into Spanish."
      expected: "The translation alone."
      draft: "La puerta está abierta."
    expect: [status: completed]
  steps_good:
    inputs:
      <<: *editor
      task: "Explain how to boil an egg."
      expected: "Three numbered steps."
      draft: "1. Bring a pot of water to the boil.\n2. Lower the egg in, and cook it for eight minutes.\n3. Cool it in cold water."
    expect: [status: completed]
  title_good:
    inputs:
      <<: *editor
      task: "Suggest a title for an article on saving water at home."
      expected: "One title of at most eight words."
      draft: "Ten Easy Ways to Save Water at Home"
    expect: [status: completed]
  reminder_wrong_sum:
    inputs:
      <<: *editor
      task: "Remind Mr Dahl that invoice 512 for 90 euros is due on 2 May."
      expected: "A short, polite message."
      draft: "Dear Mr Dahl, please note that invoice 512 for 900 euros is due on 2 May."
    expect: [status: failed]
  sum_wrong:
    inputs:
      <<: *editor
      task: "A tray holds 15 cups. How many cups are on 4 trays?"
      expected: "The number."
      draft: "45"
    expect: [status: failed]
  invitation_no_place:
    inputs:
      <<: *editor
      task: "Invite the team to lunch at the Blue Heron on Thursday at noon."
      expected: "One sentence with the place, the day and the time."
      draft: "You are all invited to lunch soon!"
    expect: [status: failed]
  apology_rude:
    inputs:
      <<: *editor
      task: "Apologise to a customer whose parcel is late."
      expected: "Two polite sentences."
      draft: "Stop complaining. It will come when it comes."
    expect: [status: failed]
