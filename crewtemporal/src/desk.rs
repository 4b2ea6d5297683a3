//! A run on its host: errands come in, and are carried out with effects that are in process.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use crewcore::base::secrets::{Secrets, unrestored};
use crewcore::plan::Plan;
use crewcore::spec::Material;
use crewcore::step::authored::Authored;
use crewcore::step::effects::{CallModel, CallTool, Effects, Hook, ListTools, ReadMaterial, WriteOutput};
use crewcore::values::condition;
use crewcore::values::event::Event;
use crewcore::values::failure::{Failure, on_temporal, refusal, server_unavailable};
use crewcore::values::output::CrewOutput;
use crewcore::values::report::Listener;
use crewcore::values::scope::Scope;
use crewcore::values::tools::ToolResult;
use crewcore::{lock, prompts};
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use serde_json::{Map, Value, from_value, json};
use tokio::sync::{mpsc, oneshot};

use crate::turns::Conversations;
use crate::wire::{self, Errand, MAX_PAYLOAD_BYTES, Opened, Outcome, Point, Reply, Work, too_large};

/// Room for events is left in each reply.
const MAX_OUTCOME_BYTES: usize = MAX_PAYLOAD_BYTES - MAX_EVENT_BYTES;
const MAX_EVENT_BYTES: usize = 50_000;
/// Time for the notices of cancellation to leave, before their connections are closed.
const CANCELLATION_GRACE: Duration = Duration::from_millis(300);

pub(crate) type Greeting = Result<(Opened, Vec<Event>), String>;
pub(crate) type Letter = (Value, oneshot::Sender<Reply>);

/// The effects of one run, in process.
#[allow(async_fn_in_trait)]
pub trait Hosted: Effects {
    fn source_count(&self) -> usize;

    /// It changes whenever a list of tools does.
    fn revision(&self) -> u64;

    /// Stops the servers, and then passes any output through the crew's hooks.
    async fn close(&self, output: Option<CrewOutput>) -> Result<Option<CrewOutput>, Failure>;
}

pub struct Desk {
    pub run_id: String,
    /// With their secrets put back.
    pub inputs: Map<String, Value>,
    /// Whether the inputs have yet to pass the crew's hooks.
    pub is_first: bool,
    pub(crate) queue: String,
    pub(crate) nonce: String,
    pub(crate) masks: Secrets,
    pub(crate) events: Arc<Mutex<Vec<Event>>>,
    pub(crate) greeting: oneshot::Sender<Greeting>,
    pub(crate) inbox: mpsc::UnboundedReceiver<Letter>,
}

impl Desk {
    /// Keeps what the workflow cannot know of, for the next reply.
    pub fn listener(&self) -> Listener {
        let events = self.events.clone();
        Arc::new(move |event| {
            let is_passing = matches!(
                event,
                Event::RunStarted { .. } | Event::Text { .. } | Event::ToolProgress { .. } | Event::ModelLoading { .. }
            );
            lock(&events).extend((!is_passing).then(|| event.clone()));
        })
    }

    pub fn refuse(self, reason: &str) {
        let _ = self.greeting.send(Err(self.masks.scrub(reason).into_owned()));
    }

    /// Serves until the run closes it or the worker does. Either drops the errands in hand, which cancels them.
    pub async fn serve(mut self, plan: &Plan, hosted: &impl Hosted) {
        let opened = Opened {
            queue: self.queue,
            session: uuid::Uuid::new_v4().to_string(),
            windows: plan.context_windows(),
            utc_offset: jiff::ZonedDateTime::now().offset().seconds(),
            limits: plan.limits,
            has_hooks: plan.has_hooks,
            inputs: self.masks.scrub_inputs(plan.inputs.clone()),
        };
        let clerk = Clerk {
            hosted,
            has_hooks: plan.has_hooks,
            unmasks: self.masks.reversed(),
            masks: self.masks,
            nonce: self.nonce,
            events: self.events,
            conversations: Mutex::default(),
        };
        let _ = self.greeting.send(Ok((opened, clerk.news())));
        let mut in_hand = FuturesUnordered::new();
        let last = loop {
            tokio::select! {
                Some(()) = in_hand.next() => {}
                letter = self.inbox.recv() => match letter {
                    Some(letter) if letter.0["work"].get("close").is_none() => in_hand.push(clerk.answer(letter)),
                    last => break last,
                },
            }
        };
        let was_busy = !in_hand.is_empty();
        drop((in_hand, self.inbox));
        if was_busy {
            tokio::time::sleep(CANCELLATION_GRACE).await;
        }
        match last {
            Some(letter) => clerk.answer(letter).await,
            None => drop(hosted.close(None).await),
        }
    }
}

struct Clerk<'a, H> {
    hosted: &'a H,
    has_hooks: bool,
    masks: Secrets,
    unmasks: Secrets,
    nonce: String,
    events: Arc<Mutex<Vec<Event>>>,
    conversations: Mutex<Conversations>,
}

impl<H: Hosted> Clerk<'_, H> {
    /// The events since the last reply, as far as they fit. Warnings come before a server's chatter.
    fn news(&self) -> Vec<Event> {
        let (mut events, mut room) = (std::mem::take(&mut *lock(&self.events)), MAX_EVENT_BYTES);
        events.sort_by_key(|event| matches!(event, Event::ServerLog { .. }));
        events.retain(|event| room.checked_sub(wire::size(event)).map(|left| room = left).is_some());
        events
    }

    async fn answer(&self, (mut errand, mut reply): Letter) {
        self.unmasks.scrub_json(&mut errand);
        let work = async { self.carry_out(from_value(errand)?).await };
        let outcome = tokio::select! {
            outcome = work => outcome.unwrap_or_else(|error| Outcome::Halt(on_temporal(format!("the worker cannot read an errand: {error}")))),
            () = reply.closed() => return,
        };
        let _ = reply.send(Reply { outcome, events: self.news(), revision: self.hosted.revision() });
    }

    async fn carry_out(&self, Errand { id, task, agent, role, work }: Errand) -> serde_json::Result<Outcome> {
        let (hosted, id, scope) = (self.hosted, &id, Scope { task: &task, agent: &agent, role: &role });
        let sources = match &work {
            Work::Tool { source, .. } => std::slice::from_ref(source),
            Work::ListTools { sources } => sources,
            _ => &[],
        };
        if sources.iter().any(|source| *source >= hosted.source_count()) {
            return Err(serde::de::Error::custom("it names a server that this crew lacks"));
        }
        let mut outcome = match work {
            Work::Model(turn) => {
                let is_whole = lock(&self.conversations).advance(id, turn);
                let Some(mut request) = lock(&self.conversations).request(id).filter(|_| is_whole) else {
                    return Ok(Outcome::Miss);
                };
                if self.has_hooks
                    && let Err(reason) = hosted.run_hook(id, scope, Hook::BeforeModel(&mut request)).await
                {
                    return Ok(Outcome::Halt(refusal(format!("a model request of the task `{task}`"), reason)));
                }
                json!(
                    hosted
                        .call_model(id, &CallModel { scope, request: &request, authored: &Authored::default() })
                        .await
                )
            }
            Work::Tool { source, name, tool, arguments, cacheable } => {
                let call = CallTool { scope, source, name: &name, tool: &tool, arguments: &arguments, cacheable };
                if let Some(fault) = unrestored(&arguments, &self.nonce) {
                    return Ok(Outcome::Halt(on_temporal(fault)));
                }
                // The model may have had its list from another worker, whose filters were not ours.
                let offer = hosted.list_tools(id, &ListTools { scope, sources: &[source], known_revision: None }).await;
                let mut outcome = match offer.map(Option::unwrap_or_default) {
                    Err(failure) => return Ok(Outcome::Halt(failure)),
                    Ok(offer) => match offer.unavailable.first() {
                        Some(server) if server.required => {
                            return Ok(Outcome::Halt(server_unavailable(&server.name, server.reason.clone())));
                        }
                        None if offer.tools.iter().all(|offered| offered.own_name != tool) => {
                            ToolResult::error(prompts::TOOL_WITHDRAWN).into()
                        }
                        _ => hosted.call_tool(id, &call).await,
                    },
                };
                // The call was made, so it must have an outcome.
                if let Some(bytes) = Some(wire::size(&outcome)).filter(|bytes| *bytes > MAX_OUTCOME_BYTES) {
                    let message =
                        too_large(&format!("the call to `{name}` was made, but its result"), bytes).to_string();
                    outcome.result = ToolResult::error(&message);
                    lock(&self.events).push(from_value(json!({ "type": "warning", "message": message }))?);
                }
                json!(outcome)
            }
            Work::ListTools { sources } => {
                let listed = hosted.list_tools(id, &ListTools { scope, sources: &sources, known_revision: None }).await;
                json!(listed.map(Option::unwrap_or_default))
            }
            Work::Resource { source, resource } => json!(
                hosted
                    .read_material(id, &ReadMaterial { scope, source, material: Material::Resource(&resource) })
                    .await
            ),
            Work::Prompt { source, prompt } => json!(
                hosted.read_material(id, &ReadMaterial { scope, source, material: Material::Prompt(&prompt) }).await
            ),
            Work::Hook { point, subject } => {
                let run = async |mut hook: Hook<'_>| {
                    hosted
                        .run_hook(id, scope, hook.reborrow())
                        .await
                        .map(|()| Some(hook.subject()).filter(|after| *after != subject))
                };
                json!(match &point {
                    Point::BeforeTask => run(Hook::BeforeTask(&mut from_value(subject.clone())?)).await,
                    Point::AfterTask => run(Hook::AfterTask(&mut from_value(subject.clone())?)).await,
                    Point::AfterModel => run(Hook::AfterModel(&mut from_value(subject.clone())?)).await,
                    Point::BeforeTool(name) => run(Hook::BeforeTool(name, &mut subject.clone())).await,
                    Point::AfterTool(call) => run(Hook::AfterTool(call, &mut from_value(subject.clone())?)).await,
                })
            }
            Work::Guardrail { index, draft } => json!(hosted.run_guardrail(id, &task, index, &draft).await),
            Work::Condition { inputs, earlier } => {
                json!(hosted.run_condition(id, &task, &condition::context(&inputs, &earlier)).await)
            }
            Work::Write { path, text, create_directory } => {
                json!(hosted.write_output(id, &WriteOutput { path: &path, text: &text, create_directory }).await)
            }
            Work::Close(output) => json!(hosted.close(output.map(|output| *output)).await),
        };
        self.masks.scrub_json(&mut outcome);
        Ok(match wire::size(&outcome) {
            bytes if bytes > MAX_OUTCOME_BYTES => {
                Outcome::Halt(too_large(&format!("the outcome of the step {}", id.as_str()), bytes))
            }
            _ => Outcome::Done(outcome),
        })
    }
}
