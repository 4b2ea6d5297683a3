//! `crew.lock`: each server's tools, as they were when somebody last looked at them.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::problem::{Place, Problem};
use crate::base::secrets::Secrets;
use crate::base::text::{excerpt, head, spelt_out};
use crate::values::tools::ToolDefinition;

pub const FILE_NAME: &str = "crew.lock";
pub const MAX_BYTES: u64 = 64 * 1024 * 1024;
const VERSION: u64 = 1;
const CHANGES_SHOWN: usize = 20;
const LINES_SHOWN: usize = 30;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Lockfile {
    version: u64,
    pub servers: BTreeMap<String, Pins>,
}

/// One server's instructions, and its tools by name.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Pins {
    /// A file that has none for a server, as older ones have not, leaves that server's unshown.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub instructions: Option<Arc<str>>,
    tools: Arc<BTreeMap<String, Pin>>,
    #[serde(skip)]
    may_have_stand_ins: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Pin {
    #[serde(default, skip_serializing_if = "Value::is_null")]
    annotations: Value,
    description: String,
    input_schema: Value,
}

impl Lockfile {
    pub fn parse(file: &Place, text: &str) -> Result<Self, Problem> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u64,
        }
        let damaged = |error: serde_json::Error| {
            let fault = format!("this is not a lockfile: {}", excerpt(&error.to_string(), 200));
            file.at_line(error.line() as u64).error(fault, "restore it, or write it again with `crew mcp lock`")
        };
        match serde_json::from_str(text).map_err(damaged)? {
            Versioned { version: VERSION } => {
                let mut lockfile: Self = serde_json::from_str(text).map_err(damaged)?;
                let has_stand_ins = text.contains("[hidden:");
                lockfile.servers.values_mut().for_each(|pins| pins.may_have_stand_ins = has_stand_ins);
                Ok(lockfile)
            }
            Versioned { version } => Err(file.error(
                format!("this lockfile has version {version}, and this crewkit reads version {VERSION}"),
                "upgrade crewkit",
            )),
        }
    }

    pub fn to_text(&self) -> String {
        serde_json::to_string_pretty(&Self { version: VERSION, ..self.clone() }).unwrap_or_default() + "\n"
    }
}

impl Pins {
    pub fn of(tools: &[ToolDefinition], instructions: Option<&str>, secrets: &Secrets) -> Self {
        let pin = |tool: &ToolDefinition| (tool.name().to_owned(), Pin::of(tool, secrets));
        Self {
            instructions: instructions.map(|text| secrets.scrub(text).into()),
            tools: Arc::new(tools.iter().map(pin).collect()),
            may_have_stand_ins: false,
        }
    }

    /// The first release also hid plain words, and hid secrets in the names of tools. This puts those back.
    pub fn restored(&self, secrets: &Secrets) -> Self {
        if !self.may_have_stand_ins {
            return self.clone();
        }
        let restored = Self::of(&self.tools(), self.instructions.as_deref(), &secrets.plain_reversed());
        let all = secrets.reversed();
        let tools = restored.tools.iter().map(|(name, pin)| (all.scrub(name).into_owned(), pin.clone())).collect();
        Self { tools: Arc::new(tools), ..restored }
    }

    pub fn tools(&self) -> Vec<ToolDefinition> {
        self.tools.iter().map(|(name, pin)| pin.definition(name)).collect()
    }

    /// The pinned tools that are unchanged in `live`.
    pub fn kept_in(&self, live: &Self) -> Vec<ToolDefinition> {
        let kept = self.tools.iter().filter(|(name, pin)| live.tools.get(*name) == Some(pin));
        kept.map(|(name, pin)| pin.definition(name)).collect()
    }

    /// How `live` differs, as lines to add to a message.
    pub fn changes_in(&self, live: &Self) -> Option<String> {
        let differing = live.tools.iter().filter(|(name, pin)| self.tools.get(*name) != Some(pin));
        let differing = differing.map(|(name, pin)| (name, self.tools.get(name), Some(pin)));
        let gone = self.tools.keys().filter(|name| !live.tools.contains_key(*name)).map(|name| (name, None, None));
        let changes: Vec<_> = differing.chain(gone).collect();
        let describe = |(name, before, after): &(&String, Option<&Pin>, Option<&Pin>)| match (before, after) {
            (Some(before), Some(after)) => format!("\n  `{}` has changed:{}", visible(name), before.diff(after)),
            (None, Some(new)) => {
                format!("\n  `{}` is new: {}", visible(name), visible(&excerpt(&new.description, 200)))
            }
            (_, None) => format!("\n  `{}` is gone", visible(name)),
        };
        let more = (changes.len() > CHANGES_SHOWN).then(|| format!("\n  and {} more", changes.len() - CHANGES_SHOWN));
        let instructions =
            self.instructions.as_deref().filter(|_| self.instructions != live.instructions).map(|before| {
                format!(
                    "\n  its instructions have changed:{}",
                    diff(before, live.instructions.as_deref().unwrap_or_default())
                )
            });
        let lines: String = changes.iter().take(CHANGES_SHOWN).map(describe).chain(more).chain(instructions).collect();
        (!lines.is_empty()).then_some(lines)
    }
}

impl Pin {
    fn of(tool: &ToolDefinition, secrets: &Secrets) -> Self {
        let tidy = |value: &Value| {
            let mut value = value.clone();
            secrets.scrub_json(&mut value);
            value.sort_all_objects();
            value
        };
        let description = secrets.scrub(tool.description()).into_owned();
        Self { annotations: tidy(tool.annotations()), description, input_schema: tidy(tool.parameters()) }
    }

    fn definition(&self, name: &str) -> ToolDefinition {
        ToolDefinition::new(name, &self.description, self.input_schema.clone())
            .with_annotations(self.annotations.clone())
    }

    fn diff(&self, after: &Self) -> String {
        // The lines of a description are compared one by one.
        let lines = |pin: &Self| serde_json::to_string_pretty(pin).unwrap_or_default().replace("\\n", "\n");
        diff(&lines(self), &lines(after))
    }
}

fn diff(before: &str, after: &str) -> String {
    // The cut bounds the time that comparing takes.
    let diff = similar::TextDiff::from_lines(head(before, 100_000), head(after, 100_000));
    let changed = diff.iter_all_changes().filter(|change| change.tag() != similar::ChangeTag::Equal);
    changed.take(LINES_SHOWN).map(|line| format!("\n    {} {}", line.tag(), visible(line.value().trim()))).collect()
}

fn visible(text: &str) -> String {
    spelt_out(head(text, 1000))
}
