// Every item here is wrong in one way. The test beside this folder pins what the compiler says of each.
#![allow(dead_code)]

use agents::prelude::*;

struct BadYaml;

#[crew(agents = "src/bin/bad_agents.yaml", tasks = "src/bin/bad_tasks.yaml")]
impl BadYaml {}

struct NoEntry;

#[crew(agents = "config/agents.yaml", tasks = "config/tasks.yaml")]
impl NoEntry {
    #[agent]
    fn wirter(&self, agent: Agent) -> Agent {
        agent
    }
}

struct NoFile;

#[crew(agents = "config/agnets.yaml")]
impl NoFile {}

struct BadAttributes;

#[crew]
impl BadAttributes {
    #[agent(role = "A", goal = "B", mcps = ["ftp://example.com"])]
    fn first() {}

    #[task(description = "C", expected_output = "D", agent = second, context = [later])]
    fn sooner() {}

    #[task(description = "C", expected_output = "D")]
    fn later() {}
}

struct BadSetting;

#[crew]
impl BadSetting {
    #[agent(rol = "A")]
    fn first() {}
}

struct BadReviewer;

#[crew(agents = "config/agents.yaml", tasks = "config/tasks.yaml")]
impl BadReviewer {
    #[task(review = writter)]
    fn write() {}
}

struct Conditional;

#[crew]
impl Conditional {
    #[cfg(unix)]
    #[agent(role = "A", goal = "B", backstory = "C")]
    fn first() {}
}

struct BadSignature;

#[crew(agents = "config/agents.yaml", tasks = "config/tasks.yaml")]
impl BadSignature {
    #[task]
    fn write(&self) -> Task {
        Task::new("", "")
    }
}

#[tool]
fn undescribed(text: String) -> String {
    text
}

/// Adds.
#[tool]
fn unnamed((a, b): (u8, u8)) -> u8 {
    a + b
}

fn main() {}

struct Db;

/// Pays money back.
#[tool]
fn refund(db: Db, cents: u32) -> u32 {
    let _ = db;
    cents
}
