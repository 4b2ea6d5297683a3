//! Who does what in a crew.

use std::collections::BTreeSet;

use super::{AgentSpec, CrewSpec, LlmSpec, Process, TaskSpec};
use crate::base::problem::Located;

/// The names of the agents that a crew appoints itself.
pub const MANAGER: &str = "crew_manager";
pub const PLANNER: &str = "crew_planner";

/// A role and a goal.
const MANAGER_PERSONA: [&str; 2] = [
    "Crew Manager",
    "Get each task done by the coworker best suited to it. Delegate the work, check what comes back, and give the final answer yourself.",
];
const PLANNER_PERSONA: [&str; 2] = ["Crew Planner", "Plan each of a crew's tasks in a few concrete steps."];

impl CrewSpec {
    /// The manager's name, if the process has one.
    pub fn manager(&self) -> Option<&str> {
        (self.process == Process::Hierarchical).then(|| self.manager_agent.as_ref().map_or(MANAGER, |name| name))
    }

    /// The agents that can be given work: all but the manager and the planner.
    pub fn workers(&self) -> impl Iterator<Item = &str> {
        let is_staff = |name: &str| self.manager() == Some(name) || (self.planning && name == PLANNER);
        self.agents.keys().map(String::as_str).filter(move |name| !is_staff(name))
    }

    /// The agent that `task` is assigned to. A lone agent takes every task that names none.
    pub fn agent_of<'a>(&'a self, task: &'a TaskSpec) -> Option<&'a str> {
        let lone = || self.workers().next().filter(|_| self.workers().nth(1).is_none());
        task.agent.as_ref().map(|name| name.as_str()).or_else(lone)
    }

    /// The agent that answers for `task`: the manager, else its own.
    pub fn leader_of<'a>(&'a self, task: &'a TaskSpec) -> Option<&'a str> {
        self.manager().or_else(|| self.agent_of(task))
    }

    /// Every agent that a run may put to work.
    pub fn team(&self) -> BTreeSet<&str> {
        let mut team: BTreeSet<_> = self.planning.then_some(PLANNER).into_iter().collect();
        for task in self.tasks.values() {
            let reviewer = task.review.as_ref().map(|review| review.agent.as_str());
            team.extend([self.leader_of(task), self.agent_of(task), reviewer].into_iter().flatten());
        }
        let may_reach_anyone = self.tasks.values().any(|task| self.agent_of(task).is_none())
            || self.workers().any(|name| team.contains(name) && self.agents[name].allow_delegation);
        team.extend(self.workers().filter(|_| may_reach_anyone));
        team
    }

    /// The team, or in a crew with no tasks all its agents, through which a flow calls tools without any model.
    pub fn tool_users(&self) -> BTreeSet<&str> {
        if self.tasks.is_empty() { self.workers().collect() } else { self.team() }
    }

    /// Adds the manager and the planner, if the crew needs them and has none. `llm` is theirs if they name no model.
    pub fn appoint_staff(&mut self, llm: Option<&Located<LlmSpec>>) {
        let posts = [
            (MANAGER, self.manager() == Some(MANAGER), MANAGER_PERSONA, self.manager_llm.clone()),
            (PLANNER, self.planning, PLANNER_PERSONA, self.planning_llm.clone()),
        ];
        for (name, _, persona, own_llm) in posts.into_iter().filter(|(_, is_needed, ..)| *is_needed) {
            let [role, goal] = persona.map(|text| Located { value: text.to_owned(), place: self.place.clone() });
            let value = AgentSpec { role, goal, llm: own_llm.or_else(|| llm.cloned()), ..AgentSpec::default() };
            self.agents.entry(name.to_owned()).or_insert(Located { value, place: self.place.clone() });
        }
    }
}
