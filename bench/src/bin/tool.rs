//! An MCP server on stdio that answers at once: `tool TOOLS RESULT_BYTES`. Every tool pretends to read `N.txt`.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::{Value, json};

fn main() -> Result<()> {
    let number = |position| std::env::args().nth(position)?.parse::<usize>().ok();
    let (tools, result_bytes) = number(1).zip(number(2)).context("pass the number of tools and a result's size")?;
    for line in std::io::stdin().lines() {
        let request: Value = serde_json::from_str(&line?)?;
        let (id, parameters) = (&request["id"], &request["params"]);
        let (key, outcome) = match request["method"].as_str() {
            _ if id.is_null() => continue,
            Some("initialize") => ("result", greeting()),
            Some("tools/list") => ("result", json!({ "tools": (0..tools).map(definition).collect::<Value>() })),
            Some("tools/call") => ("result", read(&parameters["arguments"], result_bytes)?),
            _ => ("error", json!({ "code": -32601, "message": "no such method" })),
        };
        std::io::stdout().write_all(format!("{}\n", json!({ "jsonrpc": "2.0", "id": id, key: outcome })).as_bytes())?;
    }
    Ok(())
}

fn greeting() -> Value {
    let about = json!({ "name": "shelf", "version": "1" });
    json!({ "protocolVersion": "2025-11-25", "capabilities": { "tools": {} }, "serverInfo": about })
}

fn definition(number: usize) -> Value {
    let path = json!({ "type": "string", "description": "Where the file is." });
    json!({
        "name": format!("read_{number}"),
        "description": format!("Reads a file from shelf {number}, and returns its text."),
        "inputSchema": { "type": "object", "properties": { "path": path }, "required": ["path"] },
    })
}

fn read(arguments: &Value, bytes: usize) -> Result<Value> {
    let stem = arguments["path"].as_str().and_then(|path| Path::new(path).file_stem()).context("a call has no path")?;
    let text = format!("contents of {};{}", stem.display(), " some text".repeat(bytes / 10));
    Ok(json!({ "content": [{ "type": "text", "text": text }] }))
}
