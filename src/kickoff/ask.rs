//! One question to one agent, with no crew.

use crewcore::plan::input_names;
use crewcore::values::chat::ChatMessage;
use futures::FutureExt;
use futures::future::BoxFuture;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use crate::{Agent, Crew, CrewOutput, Inputs, Kickoff, Result, Runtime, Task};

/// The input that is the whole task, so that the question is never read as a template.
const QUESTION: &str = "asked-of-the-agent";

type Change = Box<dyn FnOnce(Kickoff) -> Kickoff + Send>;

/// A question to one agent. Await it for the output.
///
/// ```no_run
/// use crewkit::{Agent, ChatMessage, typed};
///
/// #[typed]
/// struct Damage {
///     is_broken: bool,
/// }
///
/// # async fn ask(photo: Vec<u8>) -> crewkit::Result<()> {
/// let inspector = Agent::new("Inspector", "Judge returned goods", "Exact.").llm("openai/gpt-6-luna");
/// let earlier = [ChatMessage::user("I ordered a blue mug."), ChatMessage::assistant("Please send a photo.")];
/// let damage: Damage = inspector.ask("Here it is.").history(earlier).image("image/jpeg", photo).typed().await?;
/// # Ok(())
/// # }
/// ```
#[must_use = "a question is not asked until it is awaited"]
pub struct Ask {
    agent: Agent,
    question: String,
    task: Task,
    runtime: Option<Runtime>,
    changes: Vec<Change>,
}

impl Agent {
    /// Puts one question to this agent, with its model and its tools. Any braces in its persona stay as they are.
    #[track_caller]
    pub fn ask(&self, question: impl Into<String>) -> Ask {
        let task = Task::new(format!("{{{QUESTION}}}"), "").name("ask");
        Ask { agent: self.clone(), question: question.into(), task, runtime: None, changes: Vec::new() }
    }
}

impl Ask {
    /// See [`Kickoff::history`].
    pub fn history(self, messages: impl IntoIterator<Item = ChatMessage>) -> Self {
        let messages = Vec::from_iter(messages);
        self.edit_kickoff(|kickoff| kickoff.history(messages))
    }

    /// See [`Kickoff::image`].
    pub fn image(self, media_type: impl Into<String>, bytes: impl AsRef<[u8]>) -> Self {
        let (media_type, bytes) = (media_type.into(), bytes.as_ref().to_vec());
        self.edit_kickoff(|kickoff| kickoff.image(media_type, bytes))
    }

    /// The runtime whose connections it shares.
    pub fn runtime(self, runtime: &Runtime) -> Self {
        Self { runtime: Some(runtime.clone()), ..self }
    }

    /// Sets anything else that a [`Kickoff`] takes, such as state, a secret or a listener.
    pub fn edit_kickoff(mut self, change: impl FnOnce(Kickoff) -> Kickoff + Send + 'static) -> Self {
        self.changes.push(Box::new(change));
        self
    }

    /// Asks for an answer of this type. One that does not fit is sent back, as for [`Task::output`].
    pub async fn typed<T: JsonSchema + DeserializeOwned>(self) -> Result<T> {
        Ok(Self { task: self.task.output::<T>(), ..self }.await?.parse()?)
    }

    fn into_kickoff(self) -> Result<Kickoff> {
        let builder = Crew::builder().agent(self.agent).task(self.task);
        let crew = self.runtime.iter().fold(builder, |builder, runtime| builder.runtime(runtime)).build()?;
        // A scope of memory that was filled with itself would be the same for everyone.
        let of_scopes = crewcore::plan::knowledge::scope_inputs(&crew.0.spec);
        let names = input_names(&crew.0.spec).into_iter().filter(|name| !of_scopes.contains_key(name));
        let mut inputs: Inputs = names.map(|name| (name.clone(), format!("{{{name}}}").into())).collect();
        inputs.insert(QUESTION.to_owned(), self.question.into());
        Ok(self.changes.into_iter().fold(crew.kickoff(inputs), |kickoff, change| change(kickoff)))
    }
}

impl IntoFuture for Ask {
    type Output = Result<CrewOutput>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        let kickoff = self.into_kickoff();
        async { kickoff?.await }.boxed()
    }
}

impl std::fmt::Debug for Ask {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Ask").field("agent", &self.agent).finish_non_exhaustive()
    }
}
