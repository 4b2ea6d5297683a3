//! The support desk that docs/start/tutorial-in-rust.md builds: a flow with a tool, an approval, cases and routes.

use crewkit::eval::Eval;
use crewkit::flow::{Action, Flow, Method, Step};
use crewkit::prelude::*;
use crewkit::{BoxError, Resume, Service, SqliteJournal};

/// Pays an order back to the customer.
#[tool]
fn refund(order: String) -> String {
    eprintln!("paying back {order}");
    format!("Order {order} has been refunded.")
}

#[typed]
#[derive(Default)]
struct Ticket {
    order: String,
    message: String,
}

#[typed]
#[serde(rename_all = "snake_case")]
enum Wish {
    Refund,
    Question,
}

#[typed]
struct Sorted {
    wish: Wish,
}

async fn sort(step: Step<Ticket>) -> Result<Wish, BoxError> {
    let output = step.kickoff("ask", "sorters", [("message", &step.state().message)]).await?;
    Ok(output.parse::<Sorted>()?.wish)
}

fn desk() -> crewkit::Result<Flow<Ticket>> {
    let sorter = Agent::new("Sorter", "Sort each message", "You choose refund only when money is asked for.");
    let sorting = Task::new("A customer wrote: {message}", "What they wish for.").output::<Sorted>();
    let sorters = Crew::builder().name("sorters").agent(sorter).task(sorting).build()?;

    let clerk = Agent::new("Clerk", "Help each customer", "You answer in one sentence. We open at nine.");
    let cashier = Agent::new("Cashier", "Refund orders", "Exact.").tool(refund).require_approval(["refund"]);

    Flow::builder("desk")
        .crew(&sorters)
        .method(Method::router("sort", sort).start())
        .method(Method::of("pay_back", Action::agent(cashier, "Refund order ${state.order}.")).listen("refund"))
        .method(Method::of("answer", Action::agent(clerk, "${state.message}")).listen("question"))
        .journal(SqliteJournal::new(".crew"))
        .build()
}

const CASES: &str = "
cases:
  broken_lamp:
    inputs: { order: A-2, message: It came broken. I want my money back. }
    expect: [tool_called: refund]
  opening_hours:
    inputs: { order: A-1, message: 'When do you open?' }
    expect: [tool_not_called: refund]
";

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let desk = desk()?;
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        ["run", order, message] => show(desk.kickoff([("order", order), ("message", message)]).await)?,
        ["approve", run_id] => show(desk.resume(Resume::new(run_id).approve()).await)?,
        ["eval"] => println!("{}", Eval::from_yaml(CASES).dry_run(true).run(&desk).await?),
        ["serve", address] => {
            let app = axum::Router::new().fallback_service(Service::builder(&desk).build().await?);
            let listener = tokio::net::TcpListener::bind(address).await?;
            println!("http://{}", listener.local_addr()?);
            axum::serve(listener, app).await?;
        }
        _ => return Err("write `run ORDER MESSAGE`, `approve RUN`, `eval` or `serve ADDRESS`".into()),
    }
    Ok(())
}

fn show(outcome: crewkit::Result<crewkit::flow::FlowOutput<Ticket>>) -> crewkit::Result<()> {
    match outcome {
        Ok(done) => println!("{}", done.output.raw),
        Err(error) => match error.output().filter(|output| !output.questions.is_empty()) {
            Some(paused) => println!("A refund waits. To approve it: cargo run -- approve {}", paused.run_id),
            None => return Err(error),
        },
    }
    Ok(())
}
