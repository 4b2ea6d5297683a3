//! Seeded random flows in CrewAI and here. They keep clear of each difference that docs/reference/flow-reference.md lists.

use std::collections::BTreeSet;
use std::path::Path;

use crewtest::{MockModel, Project, Ran, Reply};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use serde_json::{Map, Value, json};

use crate::crewai::crewai;

const FLOWS: u64 = 300;

fn method(cel: &str, mut keys: Value) -> Value {
    keys["do"] = json!({ "call": "expression", "expr": cel });
    keys
}

fn labels_of(router: &str) -> [String; 2] {
    ["a", "b"].map(|side| format!("{router}_{side}"))
}

/// One, two or three events, as any condition that they can make.
fn condition(events: &[String], random: &mut StdRng) -> Value {
    let [outer, inner] = if random.random() { ["and", "or"] } else { ["or", "and"] };
    match events {
        [only] => json!(only),
        [first, rest @ ..] if rest.len() == 2 && random.random() => json!({ outer: [first, { inner: rest }] }),
        _ => json!({ outer: events }),
    }
}

/// No event has two listeners or two routers, so one method runs at a time. Labels may lead back, and make loops.
fn one_at_a_time(random: &mut StdRng) -> Value {
    let names = Vec::from_iter((0..random.random_range(3..10)).map(|index| format!("m{index}")));
    let routers: BTreeSet<_> = names[1..].iter().filter(|_| random.random_bool(0.4)).collect();
    let mut taken = BTreeSet::new();
    let mut methods = Map::new();
    for (index, name) in names.iter().enumerate() {
        let is_router = routers.contains(name);
        let (earlier, later) =
            routers.iter().filter(|router| **router != name).partition::<Vec<&&String>, _>(|router| **router < name);
        let mut free = |events: Vec<String>, most: usize, random: &mut StdRng| {
            let events =
                Vec::from_iter(events.into_iter().filter(|event| !taken.contains(&(event.clone(), is_router))));
            let chosen = Vec::from_iter(events.choose_multiple(random, most).cloned());
            taken.extend(chosen.iter().map(|event| (event.clone(), is_router)));
            chosen
        };
        let before = names[..index].iter().cloned().chain(earlier.iter().flat_map(|router| labels_of(router)));
        let forward = free(before.collect(), *[1, 1, 2, 3].choose(random).unwrap(), random);
        let back = free(
            later.iter().flat_map(|router| labels_of(router)).collect(),
            usize::from(random.random_bool(0.5)),
            random,
        );
        let mut keys = match (&forward[..], &back[..]) {
            ([], []) => json!({ "start": true }),
            ([], [label]) => json!({ "start": true, "listen": label }),
            (_, [label]) => json!({ "listen": { "or": [condition(&forward, random), label] } }),
            _ => json!({ "listen": condition(&forward, random) }),
        };
        let seen = names.iter().filter(|name| !routers.contains(name)).collect::<Vec<_>>();
        let seen = seen.choose(random).unwrap();
        let count = format!("(has(outputs.{seen}) ? outputs.{seen} : 0) + {}", random.random_range(1..4));
        let cel = match labels_of(name) {
            [a, b] if is_router => {
                (keys["router"], keys["emit"]) = (json!(true), json!([a, b]));
                format!("({count}) % 3 == 0 ? '{a}' : '{b}'")
            }
            _ => count,
        };
        methods.insert(name.clone(), method(&cel, keys));
    }
    json!({ "name": "one_at_a_time", "config": { "max_method_calls": 6 }, "methods": methods })
}

/// Branches run together, and no method runs twice or reads what it has not waited for.
fn branching(random: &mut StdRng) -> Value {
    let mut methods = Map::new();
    let (mut names, mut labels, mut routed) = (Vec::<String>::new(), Vec::<String>::new(), BTreeSet::new());
    for index in 0..random.random_range(4..12) {
        let name = format!("m{index}");
        let events = [names.clone(), labels.clone()].concat();
        let spec = match (random.random_range(0..10), events.choose(random)) {
            (0, _) | (_, None) => method(&index.to_string(), json!({ "start": true })),
            (1..=2, Some(event)) if routed.insert(event.clone()) => {
                labels.extend(labels_of(&name));
                let label = labels_of(&name).choose(random).unwrap().clone();
                method(&format!("'{label}'"), json!({ "listen": event, "router": true, "emit": labels_of(&name) }))
            }
            (3..=4, _) => {
                let all = Vec::from_iter(events.choose_multiple(random, 2));
                let read = all.iter().filter(|event| names.contains(event)).map(|name| format!("outputs.{name}"));
                method(&format!("[{}]", Vec::from_iter(read).join(", ")), json!({ "listen": { "and": all } }))
            }
            (5..=7, _) => {
                let sources = Vec::from_iter(names.choose_multiple(random, 3).cloned());
                // CrewAI cancels a method that feeds nothing but one `or`.
                for source in &sources {
                    methods.insert(format!("after_{source}"), method("0", json!({ "listen": source })));
                }
                method(&index.to_string(), json!({ "listen": condition(&sources, random) }))
            }
            (_, Some(event)) => method(&index.to_string(), json!({ "listen": event })),
        };
        methods.insert(name.clone(), spec);
        names.push(name);
    }
    json!({ "name": "branching", "methods": methods })
}

fn ours(project: &Project, file: &str) -> Value {
    let ran = Ran::of(project.command(env!("CARGO_BIN_EXE_crew")).args(["run", file, "--json", "--no-journal"]));
    let output = ran.json();
    let methods = output["methods"].as_array().into_iter().flatten().map(|it| json!([it["name"], it["output"]]));
    let methods: Value = methods.collect();
    match ran.code {
        Some(0) => {
            json!({ "methods": methods, "result": output[if output["json"].is_null() { "raw" } else { "json" }] })
        }
        _ if ran.stderr.contains("max_method_calls") => json!({ "methods": methods, "passed_max_method_calls": true }),
        _ => json!(ran.stderr),
    }
}

/// `observe` keeps what does not depend on timing.
fn compare(generate: fn(&mut StdRng) -> Value, observe: fn(&Value, Value) -> Value) {
    let project = Project::empty();
    let files = Vec::from_iter((0..FLOWS).map(|seed| {
        let file = format!("flow{seed}.yaml");
        project.write(&file, generate(&mut StdRng::seed_from_u64(seed)).to_string());
        file
    }));
    let runner = Path::new(env!("CARGO_MANIFEST_DIR")).join("../interop/crewai_flow_runner.py");
    Ran::of(crewai(&project, "python").arg(runner).args(&files)).exits(0);
    let theirs: Vec<Value> = serde_json::from_str(&project.read("results.json")).unwrap();

    let visits: usize = theirs.iter().map(|run| run["methods"].as_array().unwrap().len()).sum();
    let difference = |(file, theirs): (&String, Value)| {
        let flow = project.read(file).parse().unwrap();
        let [theirs, ours] = [theirs, ours(&project, file)].map(|run| observe(&flow, run));
        (theirs != ours).then(|| format!("{file}: {}\ntheirs {theirs}\nours   {ours}", project.read(file)))
    };
    let differences = Vec::from_iter(files.iter().zip(theirs).filter_map(difference));
    assert!(differences.is_empty(), "{} differ:\n{}", differences.len(), differences.join("\n\n"));
    println!("{FLOWS} flows agree, over {visits} visits");
}

#[test]
fn flows_that_loop_take_the_same_path_to_the_same_result() {
    compare(one_at_a_time, |flow, mut run| {
        // A method whose event an `or` ignored is not the result here, by design.
        let last =
            run["methods"].as_array().and_then(|methods| methods.last()).map_or(String::new(), |it| it[0].to_string());
        let ors = flow["methods"].as_object().unwrap().values().filter(|method| method["router"].is_null());
        if ors.map(|method| method["listen"]["or"].to_string()).any(|events| events.contains(&last)) {
            run["result"].take();
        }
        run
    });
}

#[test]
fn flows_that_branch_run_the_same_methods_with_the_same_outputs() {
    compare(branching, |_, run| {
        let Some(mut methods) = run["methods"].as_array().cloned() else { return run };
        methods.sort_by_key(Value::to_string);
        methods.into()
    });
}

#[test]
fn the_real_scaffold_of_a_flow_runs_unedited() {
    let (project, model) = (Project::empty(), MockModel::answering(|_| Reply::say("Done")));
    Ran::of(crewai(&project, "crewai").args(["create", "flow", "tides", "--declarative"])).exits(0);

    let mut command = project.command(env!("CARGO_BIN_EXE_crew"));
    let output = Ran::of(command.args(["run", "tides", "--json"]).envs(model.variables())).exits(0).json();

    assert_eq!((&output["status"], &output["warnings"]), (&json!("completed"), &json!([])));
    assert!(!output["methods"].as_array().unwrap().is_empty());
}
