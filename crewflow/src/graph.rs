//! Which method leads to which.

use std::collections::{BTreeMap, BTreeSet};

use crate::spec::{FlowSpec, MethodSpec, Start, Trigger, event_of};

/// Methods are known by their places in the flow.
#[derive(Debug, Clone, Copy)]
pub struct Edge<'f> {
    pub from: usize,
    pub to: usize,
    /// `None` if `to` waits for the name of `from`.
    pub label: Option<&'f str>,
    pub trigger: &'f Trigger,
}

impl FlowSpec {
    /// Without such a method, every method with a `start` condition begins at once.
    pub fn has_a_plain_start(&self) -> bool {
        self.methods.values().any(|method| method.start == Start::Always)
    }

    /// The methods that begin at once.
    pub fn starts(&self) -> Vec<usize> {
        let has_a_plain_start = self.has_a_plain_start();
        let begins = |method: &MethodSpec| match method.start {
            Start::When(_) => !has_a_plain_start,
            _ => method.start == Start::Always,
        };
        self.methods.values().enumerate().filter(|(_, method)| begins(method)).map(|(index, _)| index).collect()
    }

    /// The methods that may emit each label that is known.
    pub fn emitters(&self) -> BTreeMap<&str, BTreeSet<usize>> {
        let mut emitters = BTreeMap::<_, BTreeSet<_>>::new();
        for (index, method) in self.methods.values().enumerate() {
            for label in method.labels().unwrap_or_default().iter().chain(&method.on_error) {
                emitters.entry(event_of(label)).or_default().insert(index);
            }
        }
        emitters
    }

    /// The routers whose labels cannot be known.
    pub fn open_routers(&self) -> Vec<usize> {
        self.methods
            .values()
            .enumerate()
            .filter(|(_, method)| method.labels().is_none())
            .map(|(index, _)| index)
            .collect()
    }

    /// An event that nothing is known to fire is taken to come from each router whose labels cannot be known.
    pub fn edges(&self) -> Vec<Edge<'_>> {
        let emitters = self.emitters();
        let open_routers = self.open_routers();
        let has_a_plain_start = self.has_a_plain_start();
        let mut edges = Vec::new();
        for (to, method) in self.methods.values().enumerate() {
            let start = method.start.trigger().map(|trigger| (trigger, has_a_plain_start));
            for (trigger, hears_names) in start.into_iter().chain(method.listen.iter().map(|trigger| (trigger, true))) {
                for event in trigger.events() {
                    let named = self.methods.get_index_of(&event.value);
                    edges.extend(named.filter(|_| hears_names).map(|from| Edge { from, to, label: None, trigger }));
                    let routers: Vec<_> = match emitters.get(event_of(event)) {
                        Some(known) => known.iter().collect(),
                        None => open_routers.iter().filter(|_| named.is_none()).collect(),
                    };
                    edges.extend(routers.into_iter().map(|&from| Edge { from, to, label: Some(event), trigger }));
                }
            }
        }
        edges
    }
}
