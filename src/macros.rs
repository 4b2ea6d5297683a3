//! The macros' documentation, which is here because its examples need this crate.

/// Declares a crew on an `impl` block, over YAML that the compiler checks or in attributes alone.
///
/// It adds two methods to the type: `crew(self)`, which builds the [`Crew`](crate::Crew), and `crew_builder(self)`,
/// which stops short of that so that you can add state, hooks or a runtime.
///
/// ```
/// use crewkit::prelude::*;
///
/// struct DocCrew;
///
/// #[crew(agents = "examples/docs_crew/config/agents.yaml", tasks = "examples/docs_crew/config/tasks.yaml")]
/// impl DocCrew {
///     #[mcp_servers]
///     fn servers(&self) -> Vec<McpServer> {
///         vec![McpServerHttp::new("https://docs.example.com/mcp").name("docs").into()]
///     }
///
///     // The role, goal and backstory come from the YAML entry of this name.
///     #[agent]
///     fn announcer(&self, agent: Agent) -> Agent {
///         agent.mcp_tools(["search"])
///     }
///
///     // With no entry, the attribute says it all, and the method needs no body.
///     #[task(description = "Translate the invitation.", expected_output = "French.", agent = announcer)]
///     fn translate() {}
/// }
///
/// let crew = DocCrew.crew()?;
/// # Ok::<(), crewkit::Error>(())
/// ```
///
/// # Settings
///
/// | On | Settings |
/// |---|---|
/// | `#[crew]` | `agents` and `tasks`, or `config` for a whole project: paths from the crate's folder. `name`, `llm`, `cache`, `mcp_connect_timeout`, `mcp_config`, `locked`, `process`, `manager_agent`, `manager_llm`, `planning`, `planning_llm`, `limits`, `max_rpm`, `max_concurrency`, `description`, `journal`, `inputs = [(name, value)]`, `stubs = [(tool, result)]`. `tools = [f]`, `guardrails = [f]`, `conditions = [f]` and `output_types = [T]`: what the YAML may name. |
/// | `#[agent]` | `role`, `goal`, `backstory`, `llm`, `mcps`, `mcp_tools`, `tools`, `max_iter`, `max_execution_time`, `max_tokens`, `inject_date`, `date_format`, `cache`, `tool_search`, `allow_delegation`, `require_approval`, `max_rpm`, `respect_context_window` |
/// | `#[task]` | `description`, `expected_output`, `agent`, `context`, `tools`, `output = T`, `output_json`, `markdown`, `output_file`, `create_directory`, `resources = [(server, uri)]`, `prompt = (server, name, [(argument, value)])`, `async_execution`, `for_each`, `condition`, `condition_fn`, `guardrail`, `guardrail_fn`, `guardrail_max_retries`, `require_tool_use`, `review = agent` or `(agent, max_rounds)`, `human_input`, `cite_sources`, `focus = question` or `(question, max_chars)` |
///
/// A value is any expression that the builder method of that name takes, and may use `self`. A time may also be a
/// number of seconds, and a bare key means `true`. `mcps` may mix URLs, names and servers.
///
/// # Methods
///
/// | Marker | Signature |
/// |---|---|
/// | `#[agent]` | `fn NAME(&self, agent: Agent) -> Agent`, or `fn NAME() {}` |
/// | `#[task]` | `fn NAME(&self, task: Task) -> Task`, or `fn NAME() {}` |
/// | `#[mcp_servers]` | `fn(&self) -> Vec<McpServer>`: the crew's own servers. Each kickoff connects to them when first needed, and stops them at its end. |
/// | `#[before_kickoff]` | `fn(&self, inputs: &mut Inputs)` |
/// | `#[after_kickoff]` | `fn(&self, output: &mut CrewOutput)`, after a run that completed |
///
/// The last two may be `async`, and may return a `Result`, whose error fails the run. With either, the type must be
/// `Send + Sync + 'static`.
///
/// A YAML entry needs no method. Tasks run in the YAML's order, and then those that are only in attributes.
///
/// # When things are checked
///
/// The compiler checks the YAML's structure and the names of agents, tasks and servers, and gives the file and line of
/// each fault. It never reads `${VAR}`. Names of tools and types, and whatever a method's body adds, are checked by
/// `crew()`.
///
/// The YAML, the schema files that it names and `crew.lock` are embedded, and editing one triggers a rebuild. Other
/// relative paths, `mcp_config` and `.env` are looked for in the working directory.
pub use crewmacros::crew;
/// Makes a plain or `async` function a tool.
///
/// The doc comment is the description, and the arguments give the schema. The function then returns a
/// [`Tool`](crate::Tool): pass its name wherever a tool goes, or test it with `name().call(json!({ … }))`.
///
/// ```
/// use crewkit::prelude::*;
///
/// struct Prices(std::collections::HashMap<String, f64>);
///
/// /// Looks up what some items cost.
/// #[tool]
/// async fn cost(
///     /// The product's code, such as A-12.
///     code: String,
///     count: Option<u32>,
///     prices: State<Prices>,
/// ) -> Result<f64, String> {
///     let price = prices.0.get(&code).ok_or("there is no such product")?;
///     Ok(price * f64::from(count.unwrap_or(1)))
/// }
///
/// let clerk = Agent::new("Clerk", "Quote prices", "Exact.").tool(cost);
/// ```
///
/// - An argument of type [`State<T>`](crate::State) or [`RunContext`](crate::RunContext) comes from the application,
///   and the model never sees it. Other arguments may be references, and take `#[serde]` and `#[schemars]` attributes.
/// - It may return anything that serializes, a [`ToolResult`](crate::ToolResult), or a `Result` of one. The model reads
///   a string as it is and anything else as JSON. An error or a panic is a failed call, which the model is told of.
/// - A plain function runs on a thread of its own, so it may block. It runs to its end even if the run is cancelled.
/// - `#[tool(name = "…", description = "…")]` overrides either, and `#[tool(safe_to_repeat)]` lets a resumed run call it
///   again after a crash.
pub use crewmacros::tool;
/// Derives `Serialize`, `Deserialize` and `JsonSchema`, with no dependency on serde or schemars in your manifest.
///
/// Doc comments become descriptions that the model reads. `#[serde]` and `#[schemars]` attributes go below it. A type
/// with the usual derives works just as well.
///
/// ```
/// #[crewkit::typed]
/// #[serde(rename_all = "camelCase")]
/// struct Summary {
///     /// At most three.
///     key_points: Vec<String>,
/// }
/// ```
pub use crewmacros::typed;
