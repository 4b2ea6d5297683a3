//! `crew serve`.

use crewcore::values::reading::Reading;
use crewkit::internal::runs::with_options;
use crewkit::internal::{project, service};
use crewkit::{Crew, Event, ServiceBuilder, Status};

use super::run::build;
use crate::arguments::ServeCrew;
use crate::exit::{Exit, Outcome, Stop};
use crate::{interrupt, screen};

pub(super) const TOKEN_VARIABLE: &str = "CREW_SERVE_TOKEN";
/// How many of the runs that were interrupted are named.
const NAMED: usize = 20;

pub async fn crew(arguments: ServeCrew) -> Outcome {
    let options = arguments.crew.options();
    let crew = build(&arguments.crew.project.dir, &options, Reading::Bridged, arguments.crew.journal());
    let crew = crew.runtime(&crate::spans::runtime().on_event(log).build()).build()?;
    crew.warnings().iter().chain(&project::unmet_needs(&crew)).for_each(screen::problem);
    let builder = service::builder(&crew, arguments.listening.http);
    serve(&crew, builder.edit_kickoff(move |kickoff| with_options(kickoff, options.clone())), &arguments).await
}

fn log(event: &Event) {
    match event {
        Event::Warning { message, .. } => screen::warn(message),
        Event::RunFinished { run_id, output, .. } => match (output.status, &output.error) {
            (Status::Interrupted, _) => {}
            (Status::Paused, _) => screen::note(format!("Run {run_id} waits for a person")),
            (_, Some(error)) => screen::warn(format!("run {run_id}: {error}")),
            (_, None) => screen::note(format!("Run {run_id} finished: {} tokens", output.usage.total_tokens)),
        },
        _ => {}
    }
}

pub(super) async fn serve(crew: &Crew, builder: ServiceBuilder, arguments: &ServeCrew) -> Outcome {
    let ServeCrew { concurrency, queue, allow_origin, public_url, listening, .. } = arguments;
    let builder = concurrency.iter().fold(builder, |builder, runs| builder.concurrency(runs.get()));
    let builder = queue.iter().copied().fold(builder, ServiceBuilder::queue);
    let builder = public_url
        .iter()
        .fold(allow_origin.iter().fold(builder, ServiceBuilder::allow_origin), ServiceBuilder::public_url);
    let token = listening.http.and_then(|_| project::variable(crew, TOKEN_VARIABLE));
    let stop = interrupt::signal();
    // The port is taken first, so that a server which cannot start takes up no job.
    let listener = listening.http.map(service::listen).transpose()?;
    let service =
        token.into_iter().fold(builder, ServiceBuilder::bearer).build().await.map_err(Stop::without_places)?;
    let (unfinished, exit) = match listener {
        Some((listener, address)) => {
            screen::note(format!("Serving MCP at http://{address}/mcp\nThe page is at http://{address}/"));
            if let recovered @ 1.. = service::recovered(&service) {
                screen::note(format!("Going on with {}", screen::counted(recovered, "run")));
            }
            (service::serve_http(&service, listener, stop).await, Exit::Interrupted)
        }
        None => {
            let mut serving = std::pin::pin!(service::serve_stdio(&service));
            let exit = tokio::select! {
                () = stop => Exit::Interrupted,
                served = &mut serving => served.map(|()| Exit::Done)?,
            };
            (service.shutdown().await, exit)
        }
    };
    crew.runtime().shutdown().await;
    name_the_unfinished(&unfinished, arguments);
    Ok(exit)
}

fn name_the_unfinished(runs: &[String], ServeCrew { crew, .. }: &ServeCrew) {
    if runs.is_empty() {
        return;
    }
    let count = screen::counted(runs.len(), "run");
    let ids: String = runs.iter().take(NAMED).map(|id| format!("\n  {id}")).collect();
    let more = if runs.len() > NAMED { "\n  …" } else { "" };
    let flags = screen::dir_flag(&crew.project.dir);
    let what_now = match crew.no_journal {
        true => "With --no-journal, nothing of that work is kept.".to_owned(),
        false => format!(
            "The next `crew serve --http` goes on with them. For one that had begun, so does `crew resume ID{flags}`."
        ),
    };
    screen::note(format!("Stopped with {count} unfinished:{ids}{more}\n{what_now}"));
}
