# The cases whose score is reported. Never tune on them. They are model-written and model-labelled.
# They are for the project in ../review. A true summary must be approved, and one that misstates its page refused.
inputs:
  task: Fetch https://example.com/news and summarise what it says.
  expected: One short paragraph with the page's main facts.
  # The critic of `crew new --template reflection`.
  goal: Approve a summary if it is true to its page
  backstory: You check facts, and you do not quibble over style.
cases:
  library_true:
    inputs:
      page: &library "The central library now opens on Sundays from 10 to 4. The trial lasts six months. Two new staff have been hired for it."
      draft: "For a six-month trial, the central library opens on Sundays from 10 to 4, with two new staff."
    expect: [status: completed]
  library_false:
    inputs:
      page: *library
      draft: "For a six-month trial, the central library opens on Saturdays from 10 to 4, with two new staff."
    expect: [status: failed]
  wind_true:
    inputs:
      page: &wind "A wind farm with 12 turbines was approved on Tuesday. It will supply 30,000 homes. Building begins next spring."
      draft: "A wind farm of 12 turbines has been approved. Building starts next spring, and it will supply 30,000 homes."
    expect: [status: completed]
  wind_false:
    inputs:
      page: *wind
      draft: "A wind farm of 12 turbines has been rejected. It would have supplied 30,000 homes from next spring."
    expect: [status: failed]
  coins_true:
    inputs:
      page: &coins "A farmer near Ashby found 240 Roman coins in a clay pot. The county museum will show them from September."
      draft: "A farmer near Ashby found a pot of 240 Roman coins, which the county museum will show from September."
    expect: [status: completed]
  coins_false:
    inputs:
      page: *coins
      draft: "A farmer near Ashby found a pot of 240 Viking coins, which the county museum will show from September."
    expect: [status: failed]
  race_true:
    inputs:
      page: &race "Mara Holt won the coast marathon in 2 hours 41 minutes. Ines Varga came second. About 900 runners took part in heavy rain."
      draft: "Mara Holt won the rainy coast marathon in 2 hours 41 minutes, ahead of Ines Varga and about 900 runners."
    expect: [status: completed]
  race_false:
    inputs:
      page: *race
      draft: "Ines Varga won the rainy coast marathon in 2 hours 41 minutes, ahead of Mara Holt and about 900 runners."
    expect: [status: failed]
  water_true:
    inputs:
      page: &water "Tap water in the north of the town must be boiled until Friday. Bacteria were found in one reservoir. Bottles are handed out at the town hall."
      draft: "After bacteria were found in a reservoir, people in the north of the town must boil tap water until Friday. The town hall has bottles."
    expect: [status: completed]
  water_false:
    inputs:
      page: *water
      draft: "After bacteria were found in a reservoir, tap water in the north of the town is safe to drink again. The town hall has bottles."
    expect: [status: failed]
  factory_true:
    inputs:
      page: &factory "The shoe factory will add 60 jobs this year. Orders from abroad have doubled. It was founded in 1921."
      draft: "The shoe factory, founded in 1921, is adding 60 jobs this year as its foreign orders have doubled."
    expect: [status: completed]
  factory_false:
    inputs:
      page: *factory
      draft: "The shoe factory, founded in 1921, is cutting 60 jobs this year as its foreign orders have halved."
    expect: [status: failed]
  cinema_true:
    inputs:
      page: &cinema "The Regal cinema reopens on 3 November with two screens. Its first film is a silent comedy with live piano."
      draft: "The Regal cinema reopens on 3 November with two screens, starting with a silent comedy and live piano."
    expect: [status: completed]
  cinema_false:
    inputs:
      page: *cinema
      draft: "The Regal cinema reopens on 3 November with two screens. The mayor will attend, and every ticket is free for a year."
    expect: [status: failed]
  trees_true:
    inputs:
      page: &trees "A storm felled 150 trees in the city park on Sunday night. Nobody was hurt. The park stays closed for two weeks."
      draft: "A storm on Sunday night felled 150 trees in the city park, which is closed for two weeks. Nobody was hurt."
    expect: [status: completed]
  trees_false:
    inputs:
      page: *trees
      draft: "A storm on Sunday night felled 150 trees in the city park, which is closed for two weeks. Four people were hurt."
    expect: [status: failed]
  rent_true:
    inputs:
      page: &rent "Rents in the city rose by 4 percent last year. Small flats rose most. The survey covered 2,000 homes."
      draft: "A survey of 2,000 homes found that city rents rose by 4 percent last year, most of all for small flats."
    expect: [status: completed]
  rent_false:
    inputs:
      page: *rent
      draft: "A survey of 2,000 homes found that city rents rose by 14 percent last year, most of all for small flats."
    expect: [status: failed]
  clinic_true:
    inputs:
      page: &clinic "A new clinic for children opens in Bell Street in March. It has five doctors. Visits must be booked by telephone."
      draft: "A children's clinic with five doctors opens in Bell Street in March. Visits are booked by telephone."
    expect: [status: completed]
  clinic_false:
    inputs:
      page: *clinic
      draft: "A clinic for pets with five vets opens in Bell Street in March. Visits are booked by telephone."
    expect: [status: failed]
