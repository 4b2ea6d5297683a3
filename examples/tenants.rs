//! A refund desk for several shops in one axum service. Each shop has its own token, model key, orders and runs.
//!
//! Set `MODEL`, then `cargo run --features serve --example tenants [PORT]`. Open `/acme/crew/` in a browser, and sign in
//! with `acme-token-0123456789`. Or send a photo of a returned item:
//!
//! ```sh
//! curl localhost:3000/acme/inspect -H 'Authorization: Bearer acme-token-0123456789' \
//!     -H 'Content-Type: image/jpeg' --data-binary @mug.jpg
//! ```

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::body::Bytes;
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE};
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use axum::{Json, Router};
use crewkit::prelude::*;
use crewkit::{BoxError, ChatMessage, Kickoff, Service, SqliteJournal, TaskOutput};
use subtle::ConstantTimeEq;
use tokio::sync::Mutex;

/// What a real service would read from its database.
#[derive(Clone)]
struct Tenant {
    name: &'static str,
    token: String,
    model_key: String,
    orders: Orders,
}

/// What can still be refunded of each order, in cents.
#[derive(Clone)]
struct Orders(Arc<Mutex<BTreeMap<String, u32>>>);

impl Tenant {
    fn new(name: &'static str, order: &str, cents: u32) -> Self {
        let model_key = std::env::var("OPENAI_API_KEY").unwrap_or_else(|_| format!("the-key-of-{name}"));
        let orders = Orders(Arc::new(Mutex::new([(order.to_owned(), cents)].into())));
        Self { name, token: format!("{name}-token-0123456789"), model_key, orders }
    }

    /// The key is taken as it is, and is never stored or shown.
    fn equip(&self, kickoff: Kickoff) -> Kickoff {
        kickoff.secret("OPENAI_API_KEY", &self.model_key).state(self.orders.clone())
    }
}

/// Pays money back for an order.
#[tool]
async fn refund(orders: State<Orders>, order: String, cents: u32) -> Result<String, String> {
    let mut orders = orders.0.lock().await;
    let left = orders.get_mut(&order).ok_or("there is no such order")?;
    *left = left.checked_sub(cents).ok_or(format!("only {left} cents can be refunded"))?;
    Ok(format!("{cents} cents were refunded"))
}

async fn names_only_real_orders(draft: TaskOutput, context: RunContext) -> Result<(), String> {
    let orders = context.state::<Orders>().ok_or("there are no orders")?;
    let orders = orders.0.lock().await;
    let mut numbers = draft.raw.split(|c: char| !c.is_alphanumeric() && c != '-').filter(|word| word.starts_with("A-"));
    numbers
        .find(|number| !orders.contains_key(*number))
        .map_or(Ok(()), |number| Err(format!("there is no order {number}")))
}

#[typed]
struct Inspection {
    is_damaged: bool,
    what_is_seen: String,
}

/// A route of the service's own, which asks one agent and needs no crew.
async fn inspect(
    tenant: Tenant,
    runtime: Runtime,
    headers: HeaderMap,
    photo: Bytes,
) -> Result<Json<Inspection>, StatusCode> {
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    if !bool::from(header(AUTHORIZATION).as_bytes().ct_eq(format!("Bearer {}", tenant.token).as_bytes())) {
        return Err(StatusCode::UNAUTHORIZED);
    }
    let inspector = Agent::new("Inspector", "Judge returned goods", "You say only what you can see.");
    let earlier = [ChatMessage::user("I want to return this."), ChatMessage::assistant("Please send a photo of it.")];
    let asking = inspector.ask("Here it is. Is it damaged?").history(earlier).image(header(CONTENT_TYPE), photo);
    let inspection = asking.runtime(&runtime).edit_kickoff(move |kickoff| tenant.equip(kickoff)).typed().await;
    inspection.map(Json).map_err(|_| StatusCode::BAD_GATEWAY)
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    // All tenants share one crew, one journal, and the runtime's connections.
    let runtime = Runtime::new();
    let clerk = Agent::new("Clerk", "Settle complaints", "Fair and brief.")
        .tool(refund)
        .require_approval_when("refund", "cents > 1000");
    let task = Task::new("{message}", "A short reply to the customer.").guardrail_async(names_only_real_orders);
    let crew = Crew::builder()
        .name("refunds")
        .runtime(&runtime)
        .journal(SqliteJournal::new(".crew"))
        .agent(clerk)
        .task(task)
        .build()?;

    let mut app = Router::new();
    let mut services = Vec::new();
    for tenant in [Tenant::new("acme", "A-1", 5000), Tenant::new("bolt", "A-2", 900)] {
        let (name, own, runtime) = (tenant.name, tenant.clone(), runtime.clone());
        let service = Service::builder(&crew)
            .label("tenant", name)
            .bearer(&tenant.token)
            .edit_kickoff(move |kickoff| own.equip(kickoff));
        let service = service.build().await?;
        let inspect = move |headers, photo| inspect(tenant, runtime, headers, photo);
        app = app
            .nest_service(&format!("/{name}/crew"), service.clone())
            .route(&format!("/{name}/inspect"), post(inspect));
        services.push(service);
    }

    let port = std::env::args().nth(1).map_or(Ok(3000), |port| port.parse())?;
    let listener = tokio::net::TcpListener::bind(("127.0.0.1", port)).await?;
    println!("http://{}", listener.local_addr()?);
    let stopping = async move {
        let _ = tokio::signal::ctrl_c().await;
        futures::future::join_all(services.iter().map(Service::shutdown)).await;
    };
    Ok(axum::serve(listener, app).with_graceful_shutdown(stopping).await?)
}
