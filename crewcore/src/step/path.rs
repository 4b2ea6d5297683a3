//! A step's place within its run.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A path such as `task:summarize/turn:2/call:0`. Stored runs hold these strings, so they never change.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StepPath(Vec<Segment>);

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Segment {
    /// A method of a flow.
    Method(Arc<str>),
    /// One time that a method runs, from 1.
    Visit(u32),
    /// A step of an `each`, or a named call of a step in Rust.
    Step(Arc<str>),
    /// A crew that is known by a name of its own, and not by its method's.
    Crew(Arc<str>),
    /// One asking for a person's feedback, from 1.
    Feedback(u32),
    /// What a visit came to.
    Finish,
    /// The planner's work.
    Planning,
    Task(Arc<str>),
    /// An item of a `for_each` or an `each`, from 1.
    Item(usize),
    /// The checking of an answer, and the turns that follow if it is sent back. Also a method's second or later try.
    Attempt(u32),
    Turn(u32),
    /// The turn in which the agent is told to answer.
    LastTurn,
    /// A turn's request again, after it was found too long.
    Halved(u32),
    /// A turn's request again, after one of its settings was refused.
    Adjusted(u32),
    Tools,
    Model,
    /// The mark of a turn after which the agent gave up.
    NoAnswer,
    Call(usize),
    Coworker,
    Guardrail(usize),
    Resource(usize),
    File(Arc<str>),
    Deadline,
    /// A step that no rule needs to tell from another, such as `date` or `approval`. It holds no `/`.
    Named(Arc<str>),
}

impl StepPath {
    pub fn root() -> Self {
        Self::default()
    }

    pub fn child(&self, segment: Segment) -> Self {
        Self(self.0.iter().cloned().chain([segment]).collect())
    }

    pub fn task(&self, name: &str) -> Self {
        self.child(Segment::Task(name.into()))
    }

    /// The child that is a [`Segment::Named`].
    pub fn named(&self, name: &'static str) -> Self {
        self.child(Segment::Named(name.into()))
    }

    /// The root is its own parent.
    pub fn parent(&self) -> Self {
        self.first(self.0.len().saturating_sub(1))
    }

    pub fn last(&self) -> Option<&Segment> {
        self.0.last()
    }

    pub fn is_within(&self, ancestor: &Self) -> bool {
        self.0.starts_with(&ancestor.0)
    }

    /// Whether it is within any of `roots`.
    pub fn is_within_any(&self, roots: &BTreeSet<Self>) -> bool {
        (0..=self.0.len()).any(|count| roots.contains(&self.first(count)))
    }

    /// The innermost task, item, plan, visit or step of a flow that it belongs to. Each of these fails and is retried by
    /// itself.
    pub fn unit(&self) -> Self {
        use Segment::{Item, Planning, Step, Task, Visit};
        let is_unit = |segment: &Segment| matches!(segment, Task(_) | Item(_) | Planning | Visit(_) | Step(_));
        self.0.iter().rposition(is_unit).map_or_else(|| self.clone(), |position| self.first(position + 1))
    }

    /// The conversation that a model call is a turn of.
    pub fn conversation(&self) -> Self {
        use Segment::{Adjusted, Attempt, Halved, LastTurn, Model, Turn};
        let is_part_of_a_turn =
            |segment: &&Segment| matches!(segment, Model | Halved(_) | Adjusted(_) | Turn(_) | LastTurn | Attempt(_));
        self.first(self.0.len() - self.0.iter().rev().take_while(is_part_of_a_turn).count())
    }

    pub fn of_visit(method: &str, number: u32) -> Self {
        Self(vec![Segment::Method(method.into()), Segment::Visit(number)])
    }

    /// The method that it is in, with the number of the visit.
    pub fn visit(&self) -> Option<(&str, u32)> {
        match self.0.as_slice() {
            [Segment::Method(method), Segment::Visit(number), ..] => Some((method, *number)),
            _ => None,
        }
    }

    /// The name of the flow's crew that it belongs to, if it is in a flow.
    pub fn crew_name(&self) -> Option<String> {
        let mut name = self.visit().map(|(method, _)| method.to_owned());
        for segment in &self.0 {
            match segment {
                Segment::Step(step) => name = name.map(|name| format!("{name}.{step}")),
                Segment::Crew(crew) => return Some(crew.to_string()),
                _ => {}
            }
        }
        name
    }

    /// The task that it is in, by the name that its crew has for it.
    pub fn own_task(&self) -> Option<&str> {
        self.0.iter().find_map(|segment| if let Segment::Task(name) = segment { Some(&**name) } else { None })
    }

    /// What events, questions and records call a task at this path. A flow may run one task many times, also at once,
    /// so there it is named after its place, as in `review#2.skim` or `rows[3].price`.
    pub fn name_of_task<'t>(&self, task: &'t str) -> Cow<'t, str> {
        let Some((mut innermost, _)) = self.visit() else { return task.into() };
        let mut place = innermost.to_owned();
        for segment in &self.0[1..] {
            match segment {
                Segment::Visit(1) | Segment::Feedback(1) => {}
                Segment::Visit(number) | Segment::Feedback(number) => place += &format!("#{number}"),
                Segment::Attempt(number) => place += &format!(" (attempt {number})"),
                Segment::Item(number) => place += &format!("[{number}]"),
                Segment::Step(step) => {
                    place += &format!(".{step}");
                    innermost = step;
                }
                _ => break,
            }
        }
        match task.strip_prefix(innermost).filter(|rest| rest.is_empty() || rest.starts_with('[')) {
            Some(item) => place + item,
            None if task.is_empty() => place,
            None => format!("{place}.{task}"),
        }
        .into()
    }

    fn first(&self, count: usize) -> Self {
        Self(self.0[..count].to_vec())
    }
}

/// Any text is a path, and prints as it was read.
impl From<&str> for StepPath {
    fn from(text: &str) -> Self {
        if text.is_empty() { Self::root() } else { Self(text.split('/').map(Segment::parse).collect()) }
    }
}

impl Segment {
    fn parse(text: &str) -> Self {
        let known = Self::parse_known(text).filter(|segment| segment.to_string() == text);
        known.unwrap_or_else(|| Self::Named(text.into()))
    }

    fn parse_known(text: &str) -> Option<Self> {
        let (kind, name) = text.split_once(':').unwrap_or((text, ""));
        Some(match kind {
            "method" => Self::Method(unescape(name).into()),
            "visit" => Self::Visit(name.parse().ok()?),
            "step" => Self::Step(unescape(name).into()),
            "crew" => Self::Crew(unescape(name).into()),
            "feedback" => Self::Feedback(name.parse().ok()?),
            "finish" => Self::Finish,
            "planning" => Self::Planning,
            "task" => Self::Task(unescape(name).into()),
            "item" => Self::Item(name.parse().ok()?),
            "attempt" => Self::Attempt(name.parse().ok()?),
            "turn" if name == "last" => Self::LastTurn,
            "turn" => Self::Turn(name.parse().ok()?),
            "halved" => Self::Halved(name.parse().ok()?),
            "adjusted" => Self::Adjusted(name.parse().ok()?),
            "tools" => Self::Tools,
            "model" => Self::Model,
            "no answer" => Self::NoAnswer,
            "call" => Self::Call(name.parse().ok()?),
            "coworker" => Self::Coworker,
            "guardrail" => Self::Guardrail(name.parse().ok()?),
            "resource" => Self::Resource(name.parse().ok()?),
            "file" => Self::File(unescape(name).into()),
            "deadline" => Self::Deadline,
            _ => return None,
        })
    }
}

impl fmt::Display for Segment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Method(name) => write!(f, "method:{}", escape(name)),
            Self::Visit(number) => write!(f, "visit:{number}"),
            Self::Step(name) => write!(f, "step:{}", escape(name)),
            Self::Crew(name) => write!(f, "crew:{}", escape(name)),
            Self::Feedback(number) => write!(f, "feedback:{number}"),
            Self::Finish => write!(f, "finish"),
            Self::Planning => write!(f, "planning"),
            Self::Task(name) => write!(f, "task:{}", escape(name)),
            Self::Item(number) => write!(f, "item:{number}"),
            Self::Attempt(number) => write!(f, "attempt:{number}"),
            Self::Turn(number) => write!(f, "turn:{number}"),
            Self::LastTurn => write!(f, "turn:last"),
            Self::Halved(number) => write!(f, "halved:{number}"),
            Self::Adjusted(number) => write!(f, "adjusted:{number}"),
            Self::Tools => write!(f, "tools"),
            Self::Model => write!(f, "model"),
            Self::NoAnswer => write!(f, "no answer"),
            Self::Call(index) => write!(f, "call:{index}"),
            Self::Coworker => write!(f, "coworker"),
            Self::Guardrail(index) => write!(f, "guardrail:{index}"),
            Self::Resource(index) => write!(f, "resource:{index}"),
            Self::File(path) => write!(f, "file:{}", escape(path)),
            Self::Deadline => write!(f, "deadline"),
            Self::Named(name) => write!(f, "{name}"),
        }
    }
}

/// Names are escaped so that no task's name can spell the path of another step.
fn escape(name: &str) -> String {
    name.replace('%', "%25").replace('/', "%2F")
}

fn unescape(name: &str) -> String {
    name.replace("%2F", "/").replace("%25", "%")
}

impl fmt::Display for StepPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, segment) in self.0.iter().enumerate() {
            let separator = if position == 0 { "" } else { "/" };
            write!(f, "{separator}{segment}")?;
        }
        Ok(())
    }
}

impl Serialize for StepPath {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for StepPath {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(String::deserialize(deserializer)?.as_str().into())
    }
}
