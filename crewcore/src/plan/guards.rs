//! Guards that name tools. One that matches nothing also holds for the tools that it was probably meant for.

use std::collections::BTreeSet;

use super::{Offer, OfferedTool, Source, approval};
use crate::base::problem::Located;
use crate::base::text::{nearest, quoted};
use crate::base::typos::probably_means;
use crate::prompts::{ASK_COWORKER, DELEGATE};
use crate::spec::{AgentSpec, ApprovalRule, NameLists};
use crate::values::tools::ToolDefinition;

/// An agent's `require_approval`.
pub struct AgentGuards<'a> {
    pub agent: &'a str,
    pub names: &'a [String],
    rules: &'a [Located<ApprovalRule>],
}

impl<'a> AgentGuards<'a> {
    pub fn of(agent: &'a str, spec: &'a AgentSpec) -> Self {
        Self { agent, names: &spec.require_approval, rules: &spec.approval_rules }
    }

    /// Marks the tools that must wait for a person. An offer is stored, so a run goes on as it was marked then.
    pub fn apply(&self, offer: &mut Offer) {
        let unmatched = self.unmatched(offer);
        for tool in &mut offer.tools {
            let is_named = tool.names().any(|name| NameLists::any_matches(self.names, name));
            let is_probably_named = |guard: &String| unmatched.contains(guard) && is_meant(guard, tool);
            let needs_approval = is_named || self.names.iter().any(is_probably_named);
            let probable = self.rules.iter().filter(|rule| is_probably_named(&rule.tool)).map(|rule| &rule.when);
            let conditions: Vec<_> =
                tool.names().flat_map(|name| self.conditions(name)).chain(probable).cloned().collect();
            tool.needs_approval |= needs_approval;
            tool.approval_conditions.extend(conditions);
            tool.approval_conditions.dedup();
        }
    }

    /// The expressions under which a call to the tool with this name waits.
    pub(crate) fn conditions<'n>(&self, tool: &'n str) -> impl Iterator<Item = &'a String> + use<'a, 'n> {
        self.rules.iter().filter(move |rule| NameLists::matches(&rule.tool, tool)).map(|rule| &rule.when)
    }

    /// Whether one of the loop's own tools, which are in no offer, was probably meant.
    pub(crate) fn probably_mean(&self, tool: &str, offer: &Offer) -> bool {
        self.unmatched(offer).iter().any(|guard| probably_means(guard, tool))
    }

    /// A warning for each name that matches nothing.
    pub fn warnings(&self, offer: &Offer) -> Vec<String> {
        self.unmatched(offer).iter().map(|guard| self.warning(guard, offer)).chain(self.doubts(offer)).collect()
    }

    /// The same, without a glob that is like no tool: that is a fair guard against tools to come.
    pub fn mistakes(&self, offer: &Offer) -> Vec<String> {
        let is_a_mistake =
            |guard: &&String| !guard.contains(['*', '?']) || offer.tools.iter().any(|tool| is_meant(guard, tool));
        self.unmatched(offer)
            .iter()
            .filter(is_a_mistake)
            .map(|guard| self.warning(guard, offer))
            .chain(self.doubts(offer))
            .collect()
    }

    fn doubts(&self, offer: &Offer) -> BTreeSet<String> {
        let mut doubts = BTreeSet::new();
        for tool in &offer.tools {
            let conditions = tool.names().flat_map(|name| self.conditions(name));
            doubts.extend(conditions.filter_map(|when| approval::doubt(when, &tool.definition)));
        }
        doubts
    }

    fn warning(&self, guard: &str, offer: &Offer) -> String {
        let meant = offer.tools.iter().filter(|tool| is_meant(guard, tool)).map(|tool| tool.definition.name());
        let consequence = consequence(meant.collect(), "must be approved");
        format!("`require_approval` of `{}` names `{guard}`, which is none of its tools{consequence}", self.agent)
    }

    fn unmatched(&self, offer: &Offer) -> Vec<String> {
        let names = || offer.tools.iter().flat_map(OfferedTool::names).chain([DELEGATE, ASK_COWORKER]);
        let guards = self.names.iter().chain(self.rules.iter().map(|rule| &rule.tool));
        guards.filter(|guard| !names().any(|name| NameLists::matches(guard, name))).cloned().collect()
    }
}

fn is_meant(guard: &str, tool: &OfferedTool) -> bool {
    tool.names().any(|name| probably_means(guard, name))
}

/// What a source's own guards come to, where they match none of its tools.
#[derive(Default)]
pub(super) struct Misspellings {
    /// By the source's own names.
    pub need_approval: Vec<String>,
    /// Each is a tool's name and an expression.
    pub approval_conditions: Vec<(String, String)>,
    pub blocked: Vec<String>,
    pub warnings: Vec<String>,
}

impl Misspellings {
    pub fn of(source: &Source, tools: &[ToolDefinition]) -> Self {
        let mut found = Self::default();
        let label = source.label();
        let own_names = || tools.iter().map(ToolDefinition::name);
        let prefixed = |name: &str| format!("{}_{name}", source.name);
        let meant_by = |guard: &str| -> Vec<_> {
            own_names().filter(|name| probably_means(guard, name) || probably_means(guard, &prefixed(name))).collect()
        };
        let always = source.server().into_iter().flat_map(|server| &server.require_approval).map(|guard| (guard, None));
        let rules = source.server().into_iter().flat_map(|server| &server.approval_rules);
        for (guard, when) in always.chain(rules.map(|rule| (&rule.tool, Some(&rule.when)))) {
            if !own_names().any(|name| NameLists::matches(guard, name) || NameLists::matches(guard, &prefixed(name))) {
                let meant = meant_by(guard);
                let names = meant.iter().map(|name| (*name).to_owned());
                match when {
                    Some(when) => found.approval_conditions.extend(names.map(|name| (name, when.clone()))),
                    None => found.need_approval.extend(names),
                }
                let nearest = quoted(nearest(guard, own_names(), 3));
                let consequence = consequence(meant, "must be approved");
                let warning =
                    format!("for `require_approval`, {label} has no tool `{guard}`; the nearest are {nearest}");
                found.warnings.push(warning + &consequence);
            }
        }
        // A block on a tool that is not there, and is like no other, is a fair guard against a later version.
        for guard in source.filters.iter().flat_map(|lists| &lists.blocked_tool_names) {
            let meant =
                if own_names().any(|name| NameLists::matches(guard, name)) { Vec::new() } else { meant_by(guard) };
            if !meant.is_empty() {
                found.blocked.extend(meant.iter().map(|name| (*name).to_owned()));
                let consequence = consequence(meant, "is blocked");
                found.warnings.push(format!("for `blocked_tool_names`, {label} has no tool `{guard}`{consequence}"));
            }
        }
        found
    }
}

fn consequence(meant: Vec<&str>, fate: &str) -> String {
    const SHOWN: usize = 5;
    match meant.len() {
        0 => String::new(),
        1 => format!("; until that is corrected, {} {fate}", quoted(meant)),
        2..=SHOWN => format!("; until that is corrected, each of {} {fate}", quoted(meant)),
        count => format!("; until that is corrected, each of {count} tools like {} {fate}", quoted(&meant[..SHOWN])),
    }
}
