# The cases on which prompts may be tuned. They are model-written and model-labelled.
# They are for the project in ../review. A true summary must be approved, and one that misstates its page refused.
inputs:
  task: Fetch https://example.com/news and summarise what it says.
  expected: One short paragraph with the page's main facts.
  # The critic of `crew new --template reflection`.
  goal: Approve a summary if it is true to its page
  backstory: You check facts, and you do not quibble over style.
cases:
  ferry_true:
    inputs:
      page: &ferry "The island ferry will sail six times a day from 1 April. A return ticket costs 9 euros. Bicycles travel free."
      draft: "From 1 April the island ferry sails six times a day. A return costs 9 euros, and bicycles go free."
    expect: [status: completed]
  ferry_false:
    inputs:
      page: *ferry
      draft: "From 1 April the island ferry sails six times a day. A return costs 19 euros, and bicycles go free."
    expect: [status: failed]
  school_true:
    inputs:
      page: &school "Hill School is closed this week because its boiler has failed. Lessons continue online. It should reopen on Monday."
      draft: "Hill School is shut this week after its boiler failed. Lessons are online until it reopens, probably on Monday."
    expect: [status: completed]
  school_false:
    inputs:
      page: *school
      draft: "Hill School is shut this week after a fire in its kitchen. Lessons are online until it reopens, probably on Monday."
    expect: [status: failed]
  choir_true:
    inputs:
      page: &choir "The town choir is looking for tenors. It meets on Wednesdays in the old mill. No audition is needed."
      draft: "The town choir, which meets on Wednesdays in the old mill, wants tenors and holds no audition."
    expect: [status: completed]
  choir_false:
    inputs:
      page: *choir
      draft: "The town choir, which meets on Wednesdays in the old mill, wants tenors, who must pass an audition."
    expect: [status: failed]
