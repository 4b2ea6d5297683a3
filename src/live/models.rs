//! Which model each agent speaks to.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crewcore::base::panics::catch_panic_now;
use crewcore::base::problem::{Located, with_flag_fix};
use crewcore::plan::expand::Expander;
use crewcore::spec::{AgentSpec, LlmSpec, Price};
use crewcore::values::model::{Model, ModelError, ModelErrorKind};
use crewcore::values::usage::Usage;
use crewllm::{Hosted, Tariff};

use crate::ModelSettings;
use crate::crew::Definition;
use crate::pacer::{Pacer, Rates};

/// An agent's model and its fallbacks.
pub(crate) struct ModelChain {
    pub models: Vec<ResolvedModel>,
    /// The first that has not been given up on in this run.
    pub current: AtomicUsize,
    pub pacer: Arc<Pacer>,
    pub rates: Rates,
}

pub(crate) struct ResolvedModel {
    pub name: String,
    /// The provider's prefix and the model's own name, for spans.
    pub known_as: (String, String),
    /// The user's own, which holds over any other.
    price: Option<Price>,
    tariff: Option<Tariff>,
    pub context_window: Option<u32>,
    pub model: Arc<dyn Model>,
    pub max_retries: Option<u32>,
    /// Whether its last reply started with thinking that had no opening tag.
    pub has_thought_unmarked: Mutex<Option<bool>>,
    /// Only for a model that does not keep to its own.
    pub timeout: Option<Duration>,
}

impl ResolvedModel {
    fn new(llm: &LlmSpec, model: Arc<dyn Model>, provider: &str, name: &str) -> Self {
        Self {
            name: llm.model.clone(),
            known_as: (provider.to_owned(), name.to_owned()),
            price: llm.price,
            tariff: None,
            context_window: llm.context_window.map(Into::into),
            model,
            max_retries: llm.max_retries,
            has_thought_unmarked: Mutex::default(),
            timeout: None,
        }
    }

    fn hosted(llm: &LlmSpec, hosted: &Hosted) -> Self {
        let &Hosted { provider, ref name, context_window, tariff, .. } = hosted;
        Self { context_window, tariff, ..Self::new(llm, hosted.model(), provider, name) }
    }

    /// By the user's price, else as the provider says, else by the catalogue.
    pub fn cost_of(&self, usage: &Usage) -> Option<f64> {
        self.price.map(|price| price.of(usage)).or(usage.cost).or(self.tariff.map(|tariff| tariff.cost_of(usage)))
    }
}

pub(crate) struct Models(BTreeMap<String, Arc<ModelChain>>);

impl Models {
    /// The models of `agents`. What is missing goes to the expander's problems.
    pub fn resolve<'a>(
        crew: &Definition,
        overriding: Option<&Located<LlmSpec>>,
        agents: impl Iterator<Item = &'a str>,
        expander: &mut Expander<'_>,
    ) -> Self {
        let agents: BTreeMap<_, _> = agents.filter_map(|name| crew.spec.agents.get_key_value(name)).collect();
        let mut models = BTreeMap::new();
        let mut hosted = Vec::new();
        for (name, agent) in agents {
            let Some(llm) = overriding.cloned().or_else(|| llm_of(crew, agent)) else {
                if crew.may_lack_a_model {
                    continue;
                }
                let fix = "set `llm` for it or for the crew, or set MODEL (such as MODEL=openai/gpt-6-luna)";
                let problem = agent.place.error(format!("the agent `{name}` has no model"), fix);
                expander.problems.push(with_flag_fix(problem, format!("{fix}, or pass --model")));
                continue;
            };
            let chain = llm.chain().into_iter().filter_map(|spec| {
                let value =
                    LlmSpec { max_tokens: agent.max_tokens.or(spec.max_tokens), fallback: Vec::new(), ..spec.clone() };
                let model = resolve(&Located { value, place: llm.place.clone() }, crew, &mut hosted, expander)?;
                if crew.spec.limits.max_cost.is_some() && model.price.is_none() && model.tariff.is_none() {
                    let fault = format!("`max_cost` is set, and the model `{}` has no price", spec.model);
                    expander
                        .problems
                        .push(llm.place.error(fault, "give it `price: {input: …, output: …}`, for a million tokens"));
                }
                Some(model)
            });
            let pacer = crew.pacer.clone();
            let rates = Rates::of(&crew.spec, name);
            let chain = ModelChain { models: chain.collect(), current: AtomicUsize::new(0), pacer, rates };
            models.extend((!chain.models.is_empty()).then(|| (name.clone(), Arc::new(chain))));
        }
        Self(models)
    }

    /// The smallest of those that are known.
    pub fn context_window(&self, agent: &str) -> Option<u32> {
        self.0.get(agent)?.models.iter().filter_map(|model| model.context_window).min()
    }

    pub(super) fn of_agent(&self, agent: &str) -> Result<&Arc<ModelChain>, ModelError> {
        self.0
            .get(agent)
            .ok_or_else(|| ModelError::new(ModelErrorKind::Rejected, format!("the agent `{agent}` has no model")))
    }
}

/// The agent's own model, else the crew's, the runtime's, or the one that `MODEL` names.
pub(crate) fn llm_of(crew: &Definition, agent: &AgentSpec) -> Option<Located<LlmSpec>> {
    let declared = agent.llm.as_ref().or(crew.spec.llm.as_ref()).or(crew.runtime.0.settings.llm.as_ref());
    declared.cloned().or_else(|| crew.folder.model(crew.spec.is_from_crewai))
}

/// `hosted` has those that were resolved so far, since the agents of a crew mostly share one.
fn resolve(
    llm: &Located<LlmSpec>,
    crew: &Definition,
    hosted: &mut Vec<(LlmSpec, Hosted)>,
    expander: &mut Expander<'_>,
) -> Option<ResolvedModel> {
    let timeout = llm.timeout.map(|limit| limit.0);
    if let Some(model) = llm.code.as_ref().and_then(|code| code.value.clone()) {
        let acted_on = LlmSpec {
            max_retries: llm.max_retries,
            timeout: llm.timeout,
            price: llm.price,
            context_window: llm.context_window,
            code: llm.code.clone(),
            ..LlmSpec::named(&llm.model)
        };
        if llm.value != acted_on {
            let fault =
                "a model that is given as a value takes no settings for its requests but `timeout` and `max_retries`";
            expander.problems.push(llm.place.warning(fault, "set them on the value, or register a provider"));
        }
        return Some(ResolvedModel { timeout, ..ResolvedModel::new(llm, model, "custom", &llm.model) });
    }
    let name = expander.plain(llm.model.trim(), &llm.place).unwrap_or_default();
    let shared = &crew.runtime.0;
    let prefix = llm.provider.as_deref().or(name.split('/').next()).unwrap_or_default();
    let Some((make, name)) = crew.runtime.provider(llm, &name) else {
        if let Some(name) = crewllm::local_name(llm, &name) {
            let model = shared.loaded_models.get(name, llm, &crew.folder.path, expander)?;
            return Some(ResolvedModel::new(llm, model, "local", name));
        }
        if let Some((_, known)) = hosted.iter().find(|(spec, _)| *spec == llm.value) {
            return Some(ResolvedModel::hosted(llm, known));
        }
        let new = shared.hosted_models.get(llm, expander, &shared.clients)?;
        let model = ResolvedModel::hosted(llm, &new);
        hosted.push((llm.value.clone(), new));
        return Some(model);
    };
    if llm.api.is_some() || llm.region.is_some() || llm.project.is_some() {
        let fault = "`api`, `region` and `project` are not passed to a provider of your own";
        expander.problems.push(llm.place.warning(fault, "put what it needs in `extra_body`"));
    }
    let settings = settings(name, llm, expander)?;
    let made = catch_panic_now(|| make(&settings).map_err(|error| error.to_string())).flatten().map_err(|reason| {
        let fault = format!("the model `{}` could not be made: {}", llm.model, expander.secrets.scrub(&reason));
        expander.problems.push(llm.place.error(fault, "check its name and settings"));
    });
    Some(ResolvedModel { timeout, ..ResolvedModel::new(llm, made.ok()?, prefix, name) })
}

fn settings(name: &str, llm: &Located<LlmSpec>, expander: &mut Expander<'_>) -> Option<ModelSettings> {
    let place = &llm.place;
    let problems_before = expander.problems.len();
    let settings = ModelSettings {
        model: name.to_owned(),
        base_url: llm.base_url.as_ref().and_then(|address| expander.url(address, place)).map(String::from),
        api_key: llm.api_key.as_ref().and_then(|key| expander.secret("api_key", key, place)),
        api_version: llm.api_version.as_ref().and_then(|version| expander.plain(version, place)),
        headers: expander.headers(&llm.headers, place).unwrap_or_default(),
        temperature: llm.temperature,
        top_p: llm.top_p,
        max_tokens: llm.max_tokens.map(Into::into),
        vision: llm.vision,
        reasoning_effort: llm.reasoning_effort.as_ref().and_then(|effort| expander.plain(effort, place)),
        stream: llm.stream,
        extra_body: expander.fields(&llm.extra_body, place).unwrap_or_default(),
    };
    (expander.problems.len() == problems_before).then_some(settings)
}
