//! The marked methods of a `#[crew]` block.

use proc_macro2::TokenStream;
use syn::ext::IdentExt;
use syn::{Attribute, Error, Expr, Ident, ImplItem, ImplItemFn, ItemImpl, Meta, Result, ReturnType};

use crate::settings::{Settings, literal_text};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Agent,
    Task,
    McpServers,
    BeforeKickoff,
    AfterKickoff,
}

/// Each marker, the signature that it wants, and its settings. The settings are named as the builders' methods are.
#[rustfmt::skip]
const MARKERS: &[(Kind, &str, &str, &[&str])] = &[
    (Kind::Agent, "agent", "(&self, agent: Agent) -> Agent", &[
        "role", "goal", "backstory", "llm", "mcps", "mcp_tools", "tools", "max_iter", "max_execution_time",
        "max_tokens", "inject_date", "date_format", "cache", "tool_search", "allow_delegation", "require_approval",
        "max_rpm", "respect_context_window", "parallel_tool_calls", "use_system_prompt", "require_approval_when",
        "knowledge_sources", "knowledge_config", "embedder", "memory", "skills", "a2a",
    ]),
    (Kind::Task, "task", "(&self, task: Task) -> Task", &[
        "description", "expected_output", "agent", "context", "tools", "output", "markdown", "output_file",
        "create_directory", "resources", "prompt", "async_execution", "for_each", "condition", "condition_fn",
        "guardrail", "guardrail_fn", "guardrail_max_retries", "require_tool_use", "review", "human_input",
        "cite_sources", "focus", "output_json", "guardrail_command", "on_reject", "input_files", "guardrail_async",
    ]),
    (Kind::McpServers, "mcp_servers", "(&self) -> Vec<McpServer>", &[]),
    (Kind::BeforeKickoff, "before_kickoff", "(&self, inputs: &mut Inputs)", &[]),
    (Kind::AfterKickoff, "after_kickoff", "(&self, output: &mut CrewOutput)", &[]),
];

pub(super) struct Member {
    pub kind: Kind,
    pub ident: Ident,
    pub settings: Settings,
    pub is_async: bool,
    /// False for `fn editor() {}`, which is there only to carry its attribute.
    pub is_called: bool,
}

impl Member {
    pub fn name(&self) -> String {
        self.ident.unraw().to_string()
    }

    /// The settings without which it cannot stand alone.
    pub fn required(&self) -> &'static [&'static str] {
        match self.kind {
            Kind::Agent => &["role", "goal", "backstory"],
            Kind::Task if self.settings.get("prompt").is_some() => &["expected_output"],
            Kind::Task => &["description", "expected_output"],
            _ => &[],
        }
    }
}

/// The agent or task that `value` names, as a string or as the bare name of its method.
pub(super) fn referent(value: &Expr) -> Result<String> {
    let bare = if let Expr::Path(path) = value { path.path.get_ident() } else { None };
    let name = literal_text(value).or_else(|| bare.map(|ident| ident.unraw().to_string()));
    name.ok_or_else(|| {
        Error::new_spanned(value, "expected the name of an agent or a task\n  fix: write its method's name")
    })
}

/// Strips the markers from `block`, all of them even if some are at fault, and returns what they marked.
pub(super) fn take_from(block: &mut ItemImpl) -> Result<Vec<Member>> {
    let mut members = Vec::new();
    block.items.retain_mut(|item| {
        let ImplItem::Fn(method) = item else { return true };
        let marker = |attribute: &Attribute| MARKERS.iter().find(|(_, name, ..)| attribute.path().is_ident(name));
        let attributes: Vec<_> = method.attrs.extract_if(.., |attribute| marker(attribute).is_some()).collect();
        let read = |attribute| Some(member(marker(attribute)?, attribute, method));
        let found: Vec<_> = attributes.iter().filter_map(read).collect();
        let is_kept = found.iter().flatten().all(|member| member.is_called);
        members.extend(found);
        is_kept
    });
    members.into_iter().collect()
}

fn member(
    &(kind, marker, wanted, known): &(Kind, &str, &str, &[&str]),
    attribute: &Attribute,
    method: &ImplItemFn,
) -> Result<Member> {
    let settings: Settings = match &attribute.meta {
        Meta::Path(_) => syn::parse2(TokenStream::new())?,
        _ => attribute.parse_args()?,
    };
    settings.check(marker, known)?;
    if let Some(condition) = method.attrs.iter().find(|attribute| attribute.path().is_ident("cfg")) {
        let fault = format!("a #[{marker}] method cannot be conditional\n  fix: put the #[cfg] on the whole `impl`");
        return Err(Error::new_spanned(condition, fault));
    }
    let signature = &method.sig;
    let is_hook = matches!(kind, Kind::BeforeKickoff | Kind::AfterKickoff);
    let is_async = signature.asyncness.is_some();
    let borrows_self = signature.receiver().is_some_and(|this| this.reference.is_some() && this.mutability.is_none());
    let returns = !matches!(signature.output, ReturnType::Default);
    let is_bare = matches!(kind, Kind::Agent | Kind::Task) && !returns && method.block.stmts.is_empty();
    let arguments = if kind == Kind::McpServers { 1 } else { 2 };
    let fits = borrows_self && signature.inputs.len() == arguments && (is_hook || (returns && !is_async));
    if !fits && !is_bare {
        let fault =
            format!("this is not the signature of a #[{marker}] method\n  fix: write `fn {}{wanted}`", signature.ident);
        return Err(Error::new(signature.ident.span(), fault));
    }
    Ok(Member { kind, ident: signature.ident.clone(), settings, is_async, is_called: !is_bare })
}
