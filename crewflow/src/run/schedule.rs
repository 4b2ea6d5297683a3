//! Which method runs when. It is told of each finish, and answers with the visits that begin.
//!
//! Each event has a frame, which lasts until all that follows from the event is over. Frames are kept in a list, so
//! that a loop of any length needs no stack.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use crewcore::base::text::quoted;
use crewcore::values::failure::{Failure, flow_failure};

use crate::limits::MAX_VISITS;
use crate::spec::{FlowSpec, MethodSpec, Trigger, event_of};

#[derive(Debug, Clone, Copy)]
pub(super) struct Visit {
    /// The method's place in the flow.
    pub method: usize,
    pub number: u32,
    /// The frame that waits for it.
    frame: usize,
    /// Whether it runs as a router of that frame, which then fires its label.
    is_routing: bool,
}

/// What a visit that has finished fires.
pub(super) struct Fired<'a> {
    /// False if it failed, and has only the label of its `on_error`.
    pub name: bool,
    pub label: Option<&'a str>,
}

pub(super) struct Next {
    pub visits: Vec<Visit>,
    /// Whether the visit's event came too late for an `or`, and led to nothing else.
    pub was_ignored: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    Router,
    Listener,
    Start,
}

#[derive(Default)]
struct Frame {
    parent: Option<usize>,
    /// The visits that it began, and that are not over with all that follows from them.
    open_visits: usize,
    /// The events whose routers are yet to be found, and the routers that are yet to run.
    unrouted: VecDeque<String>,
    routers: VecDeque<usize>,
    /// The events whose listeners are yet to run, and the methods with a `start` that follow those of the last one.
    unheard: VecDeque<Event>,
    starts: VecDeque<usize>,
    /// The methods that have run for each event, which their `start` must not run for again.
    ran: BTreeSet<(String, usize)>,
    /// The `or`s that had fired before its listeners began. Only those does one of its labels arm again.
    rearmable: Option<BTreeSet<usize>>,
    /// The `or`s that one of its present listeners has been the first to reach.
    races_won: BTreeSet<usize>,
    /// The label to fire once all this is over, and whether the parent fires it.
    label: Option<(String, bool)>,
}

enum Event {
    Name(String),
    /// One that a router of the frame emitted.
    Routed(String),
    /// That of a router that started the flow, or of an `on_error`.
    Label(String),
}

pub(super) struct Schedule<'f> {
    flow: &'f FlowSpec,
    /// Who waits for each event, in the order of the flow.
    waiting: BTreeMap<&'f str, Vec<(Role, usize, &'f Trigger)>>,
    has_a_plain_start: bool,
    openers: BTreeSet<usize>,
    frames: Vec<Frame>,
    free_frames: Vec<usize>,
    /// The events that each condition has collected.
    collected: BTreeMap<(usize, Role), BTreeSet<String>>,
    fired_ors: BTreeSet<usize>,
    visits: Vec<u32>,
    all_visits: u32,
    begun: Vec<Visit>,
}

impl<'f> Schedule<'f> {
    pub fn new(flow: &'f FlowSpec) -> Self {
        let mut waiting = BTreeMap::<_, Vec<_>>::new();
        for (index, method) in flow.methods.values().enumerate() {
            let listen = method.listen.iter().map(|trigger| (listening_role(method), trigger));
            for (role, trigger) in listen.chain(method.start.trigger().map(|trigger| (Role::Start, trigger))) {
                let events: BTreeSet<_> = trigger.events().into_iter().map(|event| event_of(event)).collect();
                events.into_iter().for_each(|event| waiting.entry(event).or_default().push((role, index, trigger)));
            }
        }
        Self {
            flow,
            waiting,
            has_a_plain_start: flow.has_a_plain_start(),
            openers: flow.starts().into_iter().collect(),
            frames: vec![Frame::default()],
            free_frames: Vec::new(),
            collected: BTreeMap::new(),
            fired_ors: BTreeSet::new(),
            visits: vec![0; flow.methods.len()],
            all_visits: 0,
            begun: Vec::new(),
        }
    }

    pub fn start(&mut self) -> Result<Vec<Visit>, Failure> {
        self.flow.starts().into_iter().try_for_each(|method| self.begin(method, 0, false))?;
        Ok(std::mem::take(&mut self.begun))
    }

    pub fn finish(&mut self, visit: Visit, fired: Fired<'_>) -> Result<Next, Failure> {
        let name = event_of(self.name_of(visit.method));
        let has_lost = fired.name && self.loses_a_race(name, visit.frame);
        let is_late = |(role, method, _): &(_, _, _)| *role == Role::Listener && self.fired_ors.contains(method);
        let mut waiting = self.waiting.get(name).into_iter().flatten();
        let is_late = has_lost || (fired.name && fired.label.is_none() && waiting.any(is_late));

        let label = fired.label.map(|label| (event_of(label).to_owned(), visit.is_routing && fired.name));
        let mut frame = Frame { parent: Some(visit.frame), label, ..Frame::default() };
        if fired.name && !has_lost {
            frame.add(Event::Name(name.to_owned()));
        }
        let id = self.free_frames.pop().unwrap_or(self.frames.len());
        match self.frames.get_mut(id) {
            Some(free) => *free = frame,
            None => self.frames.push(frame),
        }
        self.advance(id)?;
        let was_ignored = is_late && self.begun.iter().all(|next| next.frame != id);
        Ok(Next { visits: std::mem::take(&mut self.begun), was_ignored })
    }

    /// A warning for each `and` that has some of its events, and not all.
    pub fn half_met(&self) -> Vec<String> {
        let warning = |((method, role), had): (&(usize, Role), &BTreeSet<String>)| {
            let (name, spec) = self.flow.methods.get_index(*method)?;
            let trigger = if *role == Role::Start { spec.start.trigger() } else { spec.listen.as_ref() }?;
            let lacked =
                trigger.events().into_iter().map(|event| event_of(event)).filter(|event| !had.contains(*event));
            Some(format!(
                "method `{name}` was left waiting: its `and` had {}, and lacked {}",
                quoted(had),
                quoted(lacked)
            ))
        };
        self.collected.iter().filter_map(warning).collect()
    }

    fn name_of(&self, method: usize) -> &'f str {
        self.flow.methods.get_index(method).map_or("", |(name, _)| name)
    }

    /// Of the siblings that feed nothing but one `or`, only the first counts, even if a loop has armed it again.
    fn loses_a_race(&mut self, event: &str, frame: usize) -> bool {
        match self.waiting.get(event).map(Vec::as_slice) {
            Some([(Role::Listener, method, trigger)])
                if trigger.is_a_choice() && trigger.alternatives().contains(&event) =>
            {
                !self.frames[frame].races_won.insert(*method)
            }
            _ => false,
        }
    }

    /// Does what the frame can do now. If that ends it, goes on with the frame that waits for it.
    fn advance(&mut self, mut id: usize) -> Result<(), Failure> {
        while self.frames[id].open_visits == 0 {
            let frame = &mut self.frames[id];
            if let Some(router) = frame.routers.pop_front() {
                frame.races_won.clear();
                self.begin(router, id, true)?;
            } else if let Some(event) = frame.unrouted.pop_front() {
                self.frames[id].routers = self.triggered(&event, Role::Router, id).into();
            } else if let Some(method) = frame.starts.pop_front() {
                frame.races_won.clear();
                self.begin(method, id, false)?;
            } else if let Some(event) = frame.unheard.pop_front() {
                self.run_listeners(&event, id)?;
            } else if let Some((label, _)) = frame.label.take_if(|(_, is_the_parents)| !*is_the_parents) {
                frame.add(Event::Label(label));
            } else {
                let Frame { parent: Some(parent), label, .. } = std::mem::take(frame) else { break };
                self.free_frames.push(id);
                self.frames[parent].open_visits -= 1;
                label.into_iter().for_each(|(label, _)| self.frames[parent].add(Event::Routed(label)));
                id = parent;
            }
        }
        Ok(())
    }

    fn run_listeners(&mut self, event: &Event, id: usize) -> Result<(), Failure> {
        let (Event::Name(name) | Event::Routed(name) | Event::Label(name)) = event;
        let frame = &mut self.frames[id];
        frame.races_won.clear();
        let rearmable = frame.rearmable.get_or_insert_with(|| self.fired_ors.clone());
        if matches!(event, Event::Routed(_)) {
            for (_, method, _) in self.waiting.get(name.as_str()).into_iter().flatten() {
                if rearmable.remove(method) {
                    self.fired_ors.remove(method);
                }
            }
        }
        let listeners = self.triggered(name, Role::Listener, id);
        if self.has_a_plain_start || !matches!(event, Event::Name(_)) {
            self.frames[id].starts = self.triggered(name, Role::Start, id).into();
        }
        listeners.into_iter().try_for_each(|method| self.begin(method, id, false))
    }

    /// Gives `event` to those in this role that wait for it, and returns the ones whose conditions are then met.
    fn triggered(&mut self, event: &str, wanted: Role, frame: usize) -> Vec<usize> {
        let mut triggered = Vec::new();
        for &(role, method, trigger) in
            self.waiting.get(event).into_iter().flatten().filter(|(role, ..)| *role == wanted)
        {
            let fires_once = role == Role::Listener && trigger.is_a_choice();
            if fires_once && self.fired_ors.contains(&method) {
                continue;
            }
            let mut collected = self.collected.remove(&(method, role)).unwrap_or_default();
            if !trigger.is_met(&|awaited| awaited == event || collected.contains(awaited)) {
                collected.insert(event.to_owned());
                self.collected.insert((method, role), collected);
                continue;
            }
            self.fired_ors.extend(fires_once.then_some(method));
            let has_both_roles = self.flow.methods[method].triggers().count() > 1;
            if !has_both_roles || self.frames[frame].ran.insert((event.to_owned(), method)) || role != Role::Start {
                triggered.push(method);
            }
        }
        triggered
    }

    fn begin(&mut self, method: usize, frame: usize, is_routing: bool) -> Result<(), Failure> {
        let limit = self.flow.max_method_calls();
        let refused = |reason| Err(flow_failure(Some(self.name_of(method)), reason, None));
        // As in CrewAI, the visits that open the flow are not counted.
        if self.visits[method].saturating_sub(self.openers.contains(&method).into()) == limit {
            let fix = "let the loop end sooner, or raise `max_method_calls` under `config`";
            return refused(format!("it has been called {limit} times, which is its `max_method_calls`\n  fix: {fix}"));
        }
        if self.all_visits == MAX_VISITS {
            return refused(format!(
                "the flow has reached the limit of {MAX_VISITS} visits\n  fix: split it into several runs"
            ));
        }
        self.all_visits += 1;
        self.visits[method] += 1;
        if self.visits[method] > 1 {
            self.fired_ors.clear();
        }
        self.frames[frame].open_visits += 1;
        self.begun.push(Visit { method, number: self.visits[method], frame, is_routing });
        Ok(())
    }
}

impl Frame {
    fn add(&mut self, event: Event) {
        let (Event::Name(name) | Event::Routed(name) | Event::Label(name)) = &event;
        self.unrouted.push_back(name.clone());
        self.unheard.push_back(event);
    }
}

fn listening_role(method: &MethodSpec) -> Role {
    if method.is_router() { Role::Router } else { Role::Listener }
}
