//! A conversational flow. It is an ordinary flow with a few more methods and fields, and each turn is one run.

use crewcore::base::embedded_json::json_in;
use crewcore::base::problem::{Located, Place, Problem, with_flag_fix};
use crewcore::base::text::suggest;
use crewcore::prompts;
use crewcore::run::label_in;
use crewcore::spec::{AgentSpec, LlmSpec, TaskSpec};
use crewcore::values::chat::{Chat, ChatMessage, MESSAGE_INPUT};
use indexmap::IndexSet;
use serde_json::{Map, Value, json};

use crate::crews::located;
use crate::expression::{Expression, Template};
use crate::spec::{Action, AgentAction, ConversationalSpec, FlowSpec, MethodSpec, RouterSpec, Start, Trigger};

// These three have CrewAI's names, so that a method can listen to them.
const ROUTER: &str = "route_conversation";
pub const REPLIER: &str = "converse_turn";
const ENDER: &str = "end_conversation";

const CONVERSE: &str = "converse";
const END: &str = "end";

pub const MESSAGES: &str = "messages";
const CURRENT_MESSAGE: &str = "current_user_message";
/// What the state gains.
pub const FIELDS: [&str; 5] = [MESSAGES, CURRENT_MESSAGE, "last_user_message", "last_intent", "ended"];

/// Adds the fields and the methods that `conversational` stands for.
pub fn expand(flow: &mut FlowSpec, problems: &mut Vec<Problem>) {
    let Some(Located { value: chat, place }) = flow.conversational.clone() else { return };
    for (field, default) in FIELDS.into_iter().zip([json!([]), Value::Null, Value::Null, Value::Null, json!(false)]) {
        flow.state.default.entry(field.to_owned()).or_insert(located(default, &place));
        let schema = flow.state.schema.as_mut().and_then(|schema| schema.value.get_mut("properties")?.as_object_mut());
        if let Some(properties) = schema {
            properties.entry(field).or_insert(json!({}));
        }
    }
    if let Some(own) = flow.methods.get(ROUTER) {
        let fault = format!("`{ROUTER}` is the name of a conversational flow's own router");
        return problems.push(own.place.error(fault, "rename the method"));
    }
    let mut methods = Methods { place: &place, problems };
    let router = methods.router(flow, &chat);
    let [role, goal] = prompts::CHAT_PARTNER;
    let partner = methods.persona([role, goal], chat.system_prompt.as_deref(), chat.llm.clone());
    let reply = AgentAction::new(partner, TaskSpec::default(), methods.latest_message());
    let ending = Action::Expression(methods.expression(&json!(prompts::CHAT_ENDED).to_string()));
    let built_in = [(REPLIER, CONVERSE, Action::Agent(Box::new(reply))), (ENDER, END, ending)];
    flow.methods.insert(ROUTER.to_owned(), located(router, &place));
    for (name, label, action) in built_in {
        if listener_of(flow, label).is_none() && !flow.methods.contains_key(name) {
            let listen = Some(Trigger::Event(located(label.to_owned(), &place)));
            let method = MethodSpec { listen, ..MethodSpec::new(located(action, &place)) };
            flow.methods.insert(name.to_owned(), located(method, &place));
        }
    }
}

fn listener_of<'f>(flow: &'f FlowSpec, label: &str) -> Option<&'f MethodSpec> {
    let listens = |method: &&MethodSpec| method.triggers().flat_map(Trigger::events).any(|event| event.value == label);
    flow.methods.values().map(|method| &method.value).find(listens)
}

/// Makes the parts of the added methods, which all stand at the place of `conversational`.
struct Methods<'a> {
    place: &'a Place,
    problems: &'a mut Vec<Problem>,
}

impl Methods<'_> {
    fn router(&mut self, flow: &FlowSpec, chat: &ConversationalSpec) -> MethodSpec {
        let settings = chat.router.clone().unwrap_or_default();
        let own_routes = self.own_routes(flow, &settings);
        let has_a_choice = chat.router.is_some() || !own_routes.is_empty();
        let labels = Vec::from_iter(own_routes.into_iter().chain([CONVERSE, END].map(str::to_owned)));
        let fallback = settings.fallback_intent.clone().unwrap_or_else(|| CONVERSE.to_owned());
        for name in settings.route_descriptions.keys().chain([&fallback]).filter(|name| !labels.contains(name)) {
            let fix = suggest(name, labels.iter().map(String::as_str), "add it to `routes`");
            self.problems.push(self.place.error(format!("the router names `{name}`, which is no route"), fix));
        }
        let action = if has_a_choice {
            let described = labels.iter().map(|label| (label.as_str(), purpose_of(label, flow, &settings)));
            let task =
                TaskSpec { expected_output: located(prompts::routes(described), self.place), ..TaskSpec::default() };
            let llm = settings.llm.clone().or(chat.llm.clone());
            let agent = self.persona(prompts::CHAT_ROUTER, settings.prompt.as_deref(), llm);
            let input = Template::Text(vec![Template::Literal(prompts::LATEST_MESSAGE.into()), self.latest_message()]);
            Action::Agent(Box::new(AgentAction { agent, task, input, fallback_label: Some(fallback) }))
        } else {
            Action::Expression(self.expression(&json!(CONVERSE).to_string()))
        };
        let mut router =
            MethodSpec { router: true, emit: Some(labels), ..MethodSpec::new(located(action, self.place)) };
        let starts = flow.methods.iter().filter(|(_, method)| method.start == Start::Always);
        match Vec::from_iter(starts.map(|(name, _)| Trigger::Event(located(name.clone(), self.place)))) {
            none if none.is_empty() => router.start = Start::Always,
            starts => router.listen = Some(Trigger::And(starts)),
        }
        for (field, cel) in
            [("last_intent", format!("outputs.{ROUTER}")), ("ended", format!("outputs.{ROUTER} == '{END}'"))]
        {
            router.set.insert(field.to_owned(), located(Template::Value(self.expression(&cel)), self.place));
        }
        router
    }

    /// Without `routes`, each name that is listened for and that nothing else in the flow fires.
    fn own_routes(&mut self, flow: &FlowSpec, settings: &RouterSpec) -> IndexSet<String> {
        let mut routes = IndexSet::from_iter(settings.routes.iter().cloned());
        if routes.is_empty() {
            let emitters = flow.emitters();
            let events = flow.methods.values().flat_map(|method| method.triggers()).flat_map(Trigger::events);
            let is_fired = |name: &str| {
                flow.methods.contains_key(name)
                    || emitters.contains_key(name)
                    || [ROUTER, REPLIER, ENDER].contains(&name)
            };
            routes.extend(events.filter(|event| !is_fired(event)).map(|event| event.value.clone()));
        }
        routes.retain(|route| ![CONVERSE, END].contains(&route.as_str()));
        for route in routes.iter().filter(|route| listener_of(flow, route).is_none()) {
            let fix = format!("add a method with `listen: {route}`");
            self.problems.push(self.place.error(format!("no method listens for the route `{route}`"), fix));
        }
        routes
    }

    fn persona(&self, texts: [&str; 2], backstory: Option<&str>, llm: Option<Located<LlmSpec>>) -> Located<AgentSpec> {
        let [role, goal] = texts.map(|text| located(text.to_owned(), self.place));
        let backstory = located(backstory.unwrap_or_default().to_owned(), self.place);
        located(AgentSpec { role, goal, backstory, llm, ..AgentSpec::default() }, self.place)
    }

    fn latest_message(&mut self) -> Template {
        Template::Value(self.expression(&format!("state.{CURRENT_MESSAGE}")))
    }

    fn expression(&mut self, cel: &str) -> Expression {
        Expression::parse(cel, self.place, self.problems)
    }
}

fn purpose_of<'a>(label: &str, flow: &'a FlowSpec, settings: &'a RouterSpec) -> &'a str {
    let written = settings.route_descriptions.get(label).or_else(|| listener_of(flow, label)?.description.as_ref());
    match (written, label) {
        (Some(written), _) => written,
        (None, CONVERSE) => prompts::CONVERSE_ROUTE,
        (None, END) => prompts::END_ROUTE,
        (None, _) => "",
    }
}

/// The route that a router's answer names, alone or as a field of JSON.
pub(crate) fn route_in<'l>(answer: &str, labels: &'l [String]) -> Option<&'l str> {
    let in_json = || json_in(answer).ok()?.1.as_object()?.values().find_map(|field| label_in(field.as_str()?, labels));
    label_in(answer, labels).or_else(in_json)
}

/// Turns the input `message` into the fields of the state. A run that is resumed has those already.
pub fn begin_turn(inputs: &mut Map<String, Value>, chat: Chat, place: &Place) -> Result<(), Problem> {
    if let Some(message) = inputs.shift_remove(MESSAGE_INPUT) {
        let text = crate::expression::as_text(&message);
        let summary = chat.summary.map(|summary| ChatMessage::system(summary.text));
        let messages = Vec::from_iter(summary.into_iter().chain(chat.messages).chain([ChatMessage::user(&text)]));
        inputs.insert(MESSAGES.to_owned(), json!(messages));
        inputs.extend([CURRENT_MESSAGE, "last_user_message"].map(|field| (field.to_owned(), json!(text))));
    }
    if inputs.get(CURRENT_MESSAGE).is_none_or(Value::is_null) {
        let problem = place.error("a conversational flow needs the input `message`", "pass it to the kickoff");
        return Err(with_flag_fix(problem, "use `crew chat`, or pass it (`-i message=…`)"));
    }
    Ok(())
}
