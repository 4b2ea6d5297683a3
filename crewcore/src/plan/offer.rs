//! From what sources list to what one agent is offered.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::guards::Misspellings;
use super::{Source, ToolNames, Wiring, approval};
use crate::base::json::is_too_deep;
use crate::base::secrets::Secrets;
use crate::base::text::{excerpt, head, is_hidden, nearest, quoted};
use crate::spec::{Builtin, NameLists};
use crate::values::tools::{Instructions, ToolDefinition};

const MAX_INSTRUCTION_CHARS: usize = 20_000;

/// What one source answered when asked for its tools.
pub struct Listing<'a> {
    /// The source's index in the crew.
    pub index: usize,
    pub source: &'a Source,
    pub tools: Result<Vec<ToolDefinition>, String>,
    pub instructions: Option<String>,
}

/// The tools that an agent may use. A call to any other is refused before it leaves the loop.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Offer {
    pub revision: u64,
    pub tools: Vec<OfferedTool>,
    pub unavailable: Vec<Unavailable>,
    pub warnings: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub instructions: Vec<Instructions>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct OfferedTool {
    /// As the model sees it.
    pub definition: ToolDefinition,
    pub source: usize,
    pub source_name: String,
    /// The source's own name for it.
    pub own_name: String,
    pub max_result_chars: usize,
    pub needs_approval: bool,
    /// Expressions over a call's arguments, any of which makes it wait for a person.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub approval_conditions: Vec<String>,
    /// The first release did not store this, and knew a built-in by its name alone.
    #[serde(default)]
    is_builtin: Option<bool>,
    /// Its key under the crew's `tools`, if it is from there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    toolset_name: Option<String>,
}

impl OfferedTool {
    /// What settings may call it. The name of a built-in, or of one of the crew's `tools`, stands for each tool that it brings.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let builtin = self
            .source_name
            .split('(')
            .next()
            .filter(|name| Builtin::NAMES.contains(name) && self.is_builtin != Some(false));
        [self.definition.name(), &self.own_name].into_iter().chain(builtin).chain(self.toolset_name.as_deref())
    }

    pub fn needs_approval_for(&self, arguments: &Value) -> bool {
        let holds = |when: &String| approval::is_needed(when, arguments, self.definition.parameters());
        self.needs_approval || self.approval_conditions.iter().any(holds)
    }
}

/// A source that could not be listed.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Unavailable {
    pub name: String,
    pub label: String,
    pub reason: String,
    pub required: bool,
}

impl Offer {
    pub fn new(listings: Vec<Listing<'_>>, revision: u64, secrets: &Secrets) -> Self {
        let mut offer = Self { revision, ..Self::default() };
        let mut names = ToolNames::default();
        let mut offered = BTreeSet::new();
        offer.warnings.extend(missing_picks(&listings));
        for Listing { index, source, tools, instructions } in listings {
            let tools = match tools {
                Ok(tools) => tools,
                Err(reason) => {
                    offer.unavailable.push(Unavailable {
                        name: source.name.clone(),
                        label: source.label(),
                        reason: secrets.scrub(&reason).into_owned(),
                        required: source.server().is_some_and(|server| server.required),
                    });
                    continue;
                }
            };
            let prefix = source.prefix();
            let misspelt = Misspellings::of(source, &tools);
            offer.warnings.extend(misspelt.warnings);
            for tool in offer.admitted(source, tools).into_iter().filter(|tool| !misspelt.blocked.contains(&tool.name))
            {
                let needs_approval =
                    source.requires_approval(&tool.name) || misspelt.need_approval.contains(&tool.name);
                let mut approval_conditions = source.approval_conditions(&tool.name);
                let probable = misspelt.approval_conditions.iter().filter(|(name, _)| *name == tool.name);
                approval_conditions.extend(probable.map(|(_, when)| when.clone()));
                offer.warnings.extend(approval_conditions.iter().filter_map(|when| approval::doubt(when, &tool)));
                // Two entries for one server may both admit a tool.
                if !offered.insert((prefix, &source.name, tool.name.clone())) {
                    let is_same = |earlier: &&mut OfferedTool| {
                        earlier.own_name == tool.name && earlier.source_name == source.name
                    };
                    for earlier in offer.tools.iter_mut().filter(is_same) {
                        earlier.needs_approval |= needs_approval;
                        earlier.approval_conditions.extend_from_slice(&approval_conditions);
                    }
                    continue;
                }
                offer.tools.push(OfferedTool {
                    definition: shown_as(names.assign(prefix, &tool.name), &tool, secrets),
                    source: index,
                    source_name: source.name.clone(),
                    max_result_chars: source.max_result_chars(),
                    needs_approval,
                    approval_conditions,
                    is_builtin: Some(source.is_builtin()),
                    toolset_name: source.server().filter(|_| !source.is_mcp_server()).map(|_| source.name.clone()),
                    own_name: tool.name,
                });
            }
            offer.add_instructions(source, &secrets.scrub(&instructions.unwrap_or_default()));
        }
        offer
    }

    /// They are shown only beside a tool that they are about.
    fn add_instructions(&mut self, source: &Source, text: &str) {
        let has_tools = self.tools.iter().any(|tool| tool.source_name == source.name);
        let is_known = self.instructions.iter().any(|known| known.server == source.name);
        if !has_tools || is_known || text.trim().is_empty() {
            return;
        }
        let label = source.label();
        let shown = head(text.trim(), MAX_INSTRUCTION_CHARS);
        if shown.len() < text.trim().len() {
            self.warnings.push(format!("the instructions of {label} are cut at {MAX_INSTRUCTION_CHARS} characters"));
        }
        if shown.contains(is_hidden) {
            self.warnings.push(format!(
                "{label} has hidden characters in its instructions; set `instructions: false` unless you trust it"
            ));
        }
        self.instructions.push(Instructions { server: source.name.clone(), text: shown.to_owned() });
    }

    /// An offer from an earlier attempt, tied to the sources of this one, which may have moved.
    pub fn rebound(mut self, wiring: &Wiring, sources: &[usize]) -> Self {
        self.tools.retain_mut(|tool| {
            let mut namesakes = sources.iter().copied().filter(|index| wiring.sources[*index].name == tool.source_name);
            let admits =
                |index: &usize| wiring.sources[*index].filters.iter().all(|lists| lists.admits(&tool.own_name));
            let source = namesakes.clone().find(admits).or(namesakes.next());
            tool.source = source.unwrap_or_default();
            source.is_some()
        });
        self
    }

    pub fn find(&self, name: &str) -> Option<&OfferedTool> {
        self.tools.iter().find(|tool| tool.definition.name == name)
    }

    /// The tools that are usable and pass the filters. Whatever leaves a toolbox emptier than meant is warned of.
    fn admitted(&mut self, source: &Source, mut tools: Vec<ToolDefinition>) -> Vec<ToolDefinition> {
        let label = source.label();
        if tools.is_empty() {
            self.warnings.push(format!("{label} offers no tools; check its settings and its key"));
            return tools;
        }
        let warnings_before = self.warnings.len();
        let allowed = source.filters.iter().filter_map(|lists| lists.allowed_tool_names.as_ref()).flatten();
        self.warnings.extend(allowed.filter_map(|wanted| Some(format!("{label} has no {}", missing(wanted, &tools)?))));
        tools.retain(|tool| {
            source.admits(tool).unwrap_or_else(|panic| {
                self.warnings.push(format!("a filter on {label} hides `{}`, because {panic}", excerpt(&tool.name, 80)));
                false
            })
        });
        let allows_nothing = |lists: &NameLists| lists.allowed_tool_names.as_ref().is_some_and(Vec::is_empty);
        if tools.is_empty() && self.warnings.len() == warnings_before && !source.filters.iter().any(allows_nothing) {
            let is_read_only = source.server().is_some_and(|server| server.read_only);
            let hint = if is_read_only { "; `read_only` keeps only tools that the server marks so" } else { "" };
            self.warnings.push(format!("the filters on {label} leave an agent none of its tools{hint}"));
        }
        tools.retain(|tool| source.picks.as_ref().is_none_or(|picks| NameLists::any_matches(picks, &tool.name)));
        tools.retain(|tool| {
            let Some(flaw) = flaw(tool) else { return true };
            self.warnings.push(format!("the tool `{}` of {label} is skipped, because {flaw}", excerpt(&tool.name, 80)));
            false
        });
        self.warnings.extend(hidden_text_warning(&label, &tools));
        tools
    }
}

/// Says which of a source's tools hold text that a model reads and a person does not see.
pub fn hidden_text_warning(label: &str, tools: &[ToolDefinition]) -> Option<String> {
    fn in_json(value: &Value) -> Option<char> {
        match value {
            Value::String(text) => in_text(text),
            Value::Array(items) => items.iter().find_map(in_json),
            Value::Object(fields) => fields.iter().find_map(|(name, field)| in_text(name).or_else(|| in_json(field))),
            _ => None,
        }
    }
    fn in_text(text: &str) -> Option<char> {
        text.chars().find(|character| is_hidden(*character))
    }
    let found = tools.iter().filter_map(|tool| {
        let character =
            in_text(&tool.name).or_else(|| in_text(&tool.description)).or_else(|| in_json(&tool.parameters));
        Some(format!("`{}` (U+{:04X})", excerpt(&tool.name, 80), u32::from(character?)))
    });
    let found = found.take(10).collect::<Vec<_>>().join(", ");
    (!found.is_empty()).then(|| {
        format!("{label} has hidden characters in the description of {found}, which can carry instructions; block it unless you trust it")
    })
}

/// The names in an agent's `mcp_tools` that none of the crew's servers gives it.
fn missing_picks(listings: &[Listing<'_>]) -> Vec<String> {
    let picked = || listings.iter().filter(|listing| listing.source.picks.is_some());
    let pool: Vec<_> = picked()
        .flat_map(|listing| listing.tools.iter().flatten().filter(|tool| listing.source.admits(tool) == Ok(true)))
        .cloned()
        .collect();
    // With nothing to pick from, the reason has a warning of its own.
    let picks = picked().find_map(|listing| listing.source.picks.as_ref()).filter(|_| !pool.is_empty());
    let warning =
        |wanted: &String| Some(format!("for `mcp_tools`, the crew's servers offer no {}", missing(wanted, &pool)?));
    picks.into_iter().flatten().filter_map(warning).collect()
}

fn missing(wanted: &str, tools: &[ToolDefinition]) -> Option<String> {
    let names = || tools.iter().map(ToolDefinition::name);
    let is_there = names().any(|name| NameLists::matches(wanted, name));
    (!is_there).then(|| format!("tool `{wanted}`; the nearest are {}", quoted(nearest(wanted, names(), 3))))
}

fn flaw(tool: &ToolDefinition) -> Option<&'static str> {
    let is_object_type =
        |kind: &Value| kind == "object" || kind.as_array().is_some_and(|all| all.contains(&json!("object")));
    let describes_an_object = match &*tool.parameters {
        Value::Object(schema) => {
            schema.get("type").is_none_or(is_object_type)
                && schema.get("properties").is_none_or(|properties| properties.is_object() || properties.is_null())
        }
        _ => false,
    };
    match (tool.name.is_empty(), describes_an_object) {
        (true, _) => Some("it has no name"),
        (_, false) => Some("its input schema does not describe an object"),
        _ if is_too_deep(&tool.parameters) || is_too_deep(&tool.annotations) => {
            Some("its input schema nests too deeply")
        }
        _ => None,
    }
}

fn shown_as(name: String, tool: &ToolDefinition, secrets: &Secrets) -> ToolDefinition {
    let mut parameters = tool.parameters.clone();
    if !secrets.is_empty() {
        secrets.scrub_json(Arc::make_mut(&mut parameters));
    }
    ToolDefinition {
        name,
        description: secrets.scrub(&tool.description).into_owned(),
        parameters,
        annotations: tool.annotations.clone(),
    }
}
