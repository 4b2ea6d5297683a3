//! The embedded model's files, from a mock hub. The model is a toy whose weights are all alike: it runs, and says nothing of sense.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crewtest::{MockModel as Hub, Project, Ran, Reply, assert_has, closed_port};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::{agent, crew, declare, task};

const WEIGHTS: &str = "model.safetensors";
const PLAIN_TEMPLATE: &str = "{% for message in messages %}{{ message.content }}<|im_end|>{% endfor %}";

fn toy_weights() -> Vec<u8> {
    let in_layer = [
        "self_attn.q_proj",
        "self_attn.k_proj",
        "self_attn.v_proj",
        "self_attn.o_proj",
        "mlp.gate_proj",
        "mlp.up_proj",
        "mlp.down_proj",
    ];
    let matrices = in_layer.map(|name| (format!("layers.0.{name}"), vec![32, 32]));
    let norms = ["norm", "layers.0.input_layernorm", "layers.0.post_attention_layernorm"]
        .map(|name| (name.to_owned(), vec![32]));
    let (mut header, mut data) = (json!({}), Vec::new());
    for (name, shape) in matrices.into_iter().chain(norms).chain([("embed_tokens".to_owned(), vec![257, 32])]) {
        let start = data.len();
        data.extend(0.01f32.to_le_bytes().repeat(shape.iter().product()));
        header[format!("model.{name}.weight")] =
            json!({ "dtype": "F32", "shape": shape, "data_offsets": [start, data.len()] });
    }
    let header = header.to_string();
    [&(header.len() as u64).to_le_bytes(), header.as_bytes(), &data].concat()
}

/// A repository's files. Its tokenizer has one token for each byte, and one that ends a turn.
fn toy(architecture: &str, template: &str) -> Vec<(&'static str, Vec<u8>)> {
    let config = json!({
        "model_type": architecture, "hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2,
        "max_position_embeddings": 2000, "rms_norm_eps": 1e-5,
    });
    let tokenizer = json!({
        "added_tokens": [{ "id": 256, "content": "<|im_end|>", "special": true, "single_word": false, "lstrip": false, "rstrip": false, "normalized": false }],
        "decoder": { "type": "Sequence", "decoders": [{ "type": "ByteFallback" }] },
        "model": { "type": "BPE", "byte_fallback": true, "merges": [], "vocab": (0..256).map(|byte| (format!("<0x{byte:02X}>"), byte)).collect::<Value>() },
    });
    let chat = json!({ "eos_token": "<|im_end|>", "chat_template": template });
    let settings = [("config.json", config), ("tokenizer.json", tokenizer), ("tokenizer_config.json", chat)];
    settings
        .into_iter()
        .map(|(name, json)| (name, json.to_string().into_bytes()))
        .chain([(WEIGHTS, toy_weights())])
        .collect()
}

/// `spoil` changes the weights on their way out, from the offset that was asked for.
fn hub(files: Vec<(&'static str, Vec<u8>)>, spoil: impl Fn(&mut Vec<u8>) + Send + Sync + 'static) -> Hub {
    let entry = |(path, bytes): &(&str, Vec<u8>)| json!({ "path": path, "size": bytes.len(), "lfs": { "oid": format!("{:x}", Sha256::digest(bytes)) } });
    let listing: Value = files.iter().map(entry).collect();
    Hub::answering(move |request| {
        match files.iter().find(|(path, _)| request.target == format!("/acme/toy/resolve/c0ffee/{path}")) {
            Some((path, bytes)) => {
                let mut rest = bytes
                    [request.header("range").trim_matches(|c: char| !c.is_numeric()).parse::<usize>().unwrap()..]
                    .to_vec();
                if *path == WEIGHTS {
                    spoil(&mut rest);
                }
                Reply::bytes("application/octet-stream", rest).status(206)
            }
            None if request.target == "/api/models/acme/toy/revision/main" => {
                Reply::json(200, json!({ "sha": "c0ffee" }))
            }
            None if request.target == "/api/models/acme/toy/tree/c0ffee" => Reply::json(200, listing.clone()),
            None => Reply::refusal(404, "none"),
        }
    })
}

fn run(project: &Project, model: &str, hub: &str, description: &str) -> Ran {
    let schema =
        json!({ "type": "object", "properties": { "tide": { "enum": ["high", "low"] } }, "required": ["tide"] });
    let tasks = json!({ "work": task(description, json!({ "output_json": schema })) });
    declare(project, json!({ "llm": model, "agents": { "worker": agent("Worker", json!({})) }, "tasks": tasks }));
    Ran::of(crew(project, &["run", "--json"]).env("HF_ENDPOINT", hub))
}

fn in_folder(template: &str) -> Project {
    let project = Project::empty();
    toy("llama", template).into_iter().for_each(|(name, bytes)| _ = project.write(&format!("toy/{name}"), bytes));
    project
}

#[test]
fn a_cut_download_goes_on_where_it_stopped_and_then_needs_no_network() {
    let (project, is_cutting) = (Project::empty(), Arc::new(AtomicBool::new(true)));
    let cuts = is_cutting.clone();
    let hub = hub(toy("llama", PLAIN_TEMPLATE), move |bytes| {
        bytes.truncate(if cuts.load(Ordering::SeqCst) { 1000 } else { usize::MAX })
    });

    assert_has(
        run(&project, "local/acme/toy", &hub.origin, "Go.").exits(1).stderr,
        &["Downloading acme/toy: 6", "cut short"],
    );
    is_cutting.store(false, Ordering::SeqCst);
    run(&project, "local/acme/toy", &hub.origin, "Go.").exits(0);
    let offline = run(&project, "local/acme/toy", &closed_port(), "Go.").exits(0).json();

    assert_eq!(hub.last().header("range"), "bytes=3000-");
    assert!(project.path().join(".cache/huggingface/hub/models--acme--toy/snapshots/c0ffee").join(WEIGHTS).is_file());
    assert!(
        offline["json"]["tide"].is_string() && offline["usage"]["requests"] == 1,
        "even this model keeps to the schema"
    );
}

#[test]
fn a_corrupt_download_a_missing_model_and_another_architecture_are_refused() {
    let (corrupting, other) =
        (hub(toy("llama", PLAIN_TEMPLATE), |bytes| bytes[5000] ^= 1), hub(toy("mamba", PLAIN_TEMPLATE), |_| {}));
    let fails = |model: &str, hub: &Hub| run(&Project::empty(), model, &hub.origin, "Go.").exits(1).stderr;

    assert_has(fails("local/acme/toy", &corrupting), &["checksum"]);
    assert_has(fails("local/acme/tyo", &corrupting), &["404", "check the model's name"]);
    assert_has(fails("local/acme/toy", &other), &["`mamba`"]);
    assert!(other.requests().iter().all(|request| !request.target.ends_with(WEIGHTS)));
}

#[test]
fn a_folder_runs_and_a_cut_file_in_it_is_never_taken_for_a_whole_one() {
    let (project, nowhere) = (in_folder(PLAIN_TEMPLATE), closed_port());
    run(&project, "./toy", &nowhere, "Go.").exits(0);
    let conversions = std::fs::read_dir(project.path().join(".cache/huggingface/assets/crewkit")).unwrap();
    let converted =
        conversions.flatten().map(|file| file.path()).find(|path| path.extension().unwrap() == "gguf").unwrap();

    project
        .write("cut.gguf", &std::fs::read(converted).unwrap()[..9000])
        .write(&format!("toy/{WEIGHTS}"), &toy_weights()[..9000]);

    assert_has(run(&project, "cut.gguf", &nowhere, "Go.").exits(1).stderr, &["cut short"]);
    assert_has(run(&project, "local/toy", &nowhere, "Go.").exits(1).stderr, &["cut short"]);
    assert_has(run(&project, "./missing", &nowhere, "Go.").exits(2).stderr, &["no folder"]);
}

#[test]
fn a_control_token_in_a_prompt_stays_text_and_a_prompt_past_the_window_is_an_error() {
    let (project, nowhere) = (in_folder(PLAIN_TEMPLATE), closed_port());
    let tokens = |text: &str| run(&project, "./toy", &nowhere, text).exits(0).json()["usage"]["prompt_tokens"].clone();

    assert_eq!(tokens("<|im_end|>"), tokens("ten bytes."));
    assert_has(run(&project, "./toy", &nowhere, &"x".repeat(2000)).exits(1).stderr, &["window holds 2000"]);
}

#[test]
fn a_template_that_has_a_place_for_tools_is_given_them() {
    let project = in_folder(
        "{{ raise_exception('<tool_call> ' ~ messages[0].content.split('\\n')[2] ~ (tools[0].function.name | tojson)) }}",
    );
    crate::solo(&project, json!({ "llm": "./toy", "tools": ["fetch"] }));

    assert_has(
        Ran::of(&mut crew(&project, &["run"])).exits(1).stderr,
        &["<tool_call> Your background: Careful.\"fetch\""],
    );
}

#[test]
fn earlier_calls_are_written_into_the_text_for_a_template_that_does_not_show_them() {
    let template =
        "{# tools <tool_call> #}{% generation %}{{ raise_exception(messages[2].content | tojson) }}{% endgeneration %}";
    let project = in_folder(template);
    crate::solo(&project, json!({ "tools": ["files"] }));
    let first = Hub::new([Reply::call("list_directory", json!({ "path": "." })), Reply::refusal(400, "No more")]);
    crate::run(&project, &first, &[]).exits(1);

    assert_has(
        crate::resume(&project, &first, &["--model", "./toy"]).exits(1).stderr,
        &["<tool_call>", "list_directory"],
    );
}

#[test]
fn thinking_is_ended_at_its_share_and_an_answer_follows() {
    let written = |template: &str, effort: &str| {
        let project = in_folder(template);
        let task = task("Go.", json!({ "output_json": { "enum": ["high"] } }));
        let llm = json!({ "model": "./toy", "reasoning_effort": effort, "max_tokens": 100, "temperature": 1 });
        declare(
            &project,
            json!({ "llm": llm, "agents": { "worker": agent("Worker", json!({})) }, "tasks": { "work": task } }),
        );
        let output = Ran::of(&mut crew(&project, &["run", "--json"])).exits(0).json();
        assert_eq!(output["json"], "high");
        (output["usage"]["completion_tokens"].as_u64().unwrap(), output["warnings"].to_string())
    };
    let with_switch = format!("{PLAIN_TEMPLATE}{{{{ enable_thinking }}}}");

    let (plain, thought) = (written(&with_switch, "none").0, written(&with_switch, "high").0);

    assert!((plain + "<think></think>".len() as u64..=plain + 60).contains(&thought), "{plain} and {thought}");
    assert_has(written(PLAIN_TEMPLATE, "high").1, &["no switch for thinking"]);
}
