//! A server under load, killed with SIGKILL at seeded moments.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use crewtest::{Client, MockModel, Project, Served, desk, eventually, is_running};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};

const KILLS: usize = 20;
const CLIENTS: usize = 6;

fn serve(project: &Project, model: &MockModel) -> Served {
    Served::start(project.command(env!("CARGO_BIN_EXE_crew")).args(["serve", "--http", "0"]).envs(model.variables()))
}

/// `None` once the server has gone.
fn post(client: &Client, path: &str, body: &Value) -> Option<Value> {
    client.request("POST", path).json(body).send().ok()?.json().ok()
}

fn message(order: usize) -> String {
    format!("{} {order}", if order.is_multiple_of(3) { "refund" } else { "look" })
}

fn start(client: &Client, order: usize) -> Option<Value> {
    post(
        &client.with("Idempotency-Key", &order.to_string()),
        "/v1/runs",
        &json!({ "inputs": { "message": message(order) } }),
    )
}

/// Approves, and settles an unknown outcome as a person would, by the tool server's own log.
fn finish(client: &Client, project: &Project, id: &str) -> Option<Value> {
    loop {
        let run: Value = client.request("GET", &format!("/v1/runs/{id}?wait=25")).send().ok()?.json().ok()?;
        let question = &run["questions"][0];
        let is_made =
            || project.logged("fake", "call").iter().any(|call| call.ends_with(&question["arguments"].to_string()));
        let mut answer = match question["kind"].as_str() {
            None => return Some(run),
            Some("approval") => json!({ "decision": "approve" }),
            _ if is_made() => json!({ "decision": "result", "text": "It was made" }),
            _ => json!({ "decision": "retry" }),
        };
        answer["question"] = question["id"].clone();
        post(client, &format!("/v1/runs/{id}/answers"), &answer)?;
    }
}

#[test]
fn every_accepted_job_ends_once_and_no_call_is_made_twice() {
    let (project, model, mut random) = (desk::project(), desk::model(), StdRng::seed_from_u64(20));
    let (orders, accepted) = (AtomicUsize::new(0), Mutex::new(Vec::new()));
    for _ in 0..KILLS {
        let served = serve(&project, &model);
        let client = Client::clone(&served);
        let work = || -> Option<()> {
            loop {
                let id = start(&client, orders.fetch_add(1, Ordering::SeqCst))?["run_id"].as_str()?.to_owned();
                accepted.lock().unwrap().push(id.clone());
                finish(&client, &project, &id)?;
            }
        };
        std::thread::scope(|scope| {
            (0..CLIENTS).for_each(|_| drop(scope.spawn(work)));
            std::thread::sleep(Duration::from_millis(random.random_range(300..1200)));
            drop(served);
        });
        eventually("its tool servers have ended", || !project.logged("fake", "start").iter().any(|id| is_running(id)));
    }

    let (served, orders, mut unknown) = (serve(&project, &model), orders.into_inner(), 0);
    for id in accepted.into_inner().unwrap() {
        assert_eq!(served.get(&format!("/v1/runs/{id}")).0, 200, "{id} is lost");
    }
    // A client that had no reply sends its request again.
    for order in 0..orders {
        let id = start(&served, order).unwrap()["run_id"].as_str().unwrap().to_owned();
        let run = finish(&served, &project, &id).unwrap();
        assert_eq!(run["status"], "completed", "{run}");
        let events = served.events(&id, 0);
        assert_eq!(events.iter().filter(|(_, event)| event["output"]["status"] == "completed").count(), 1);
        unknown += run["decisions"].as_array().into_iter().flatten().filter(|it| it["decision"] != "approved").count();
    }
    let calls = project.logged("fake", "call");
    assert_eq!((calls.len(), BTreeSet::from_iter(&calls).len()), (orders, orders));
    println!("{orders} jobs over {KILLS} kills, in which {unknown} calls had an unknown outcome");
}
