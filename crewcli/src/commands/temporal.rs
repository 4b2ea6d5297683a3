//! `crew worker`, and the verbs that take `--temporal`.

use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;

use crewcore::values::reading::Reading;
use crewkit::internal::{project, service, temporal};
use crewkit::{Crew, Event, Inputs, RunFilter, Status, Temporal, TemporalBuilder};
use serde_json::json;

use super::batch::rows::RowFile;
use super::run::{follow, labelled, report};
use super::{batch, resume, runs, show};
use crate::arguments::{Cluster, Command, Resume, Run, Runnable, ServeCrew, Show, Trial, Worker};
use crate::event_file::Arrival;
use crate::exit::{Exit, Outcome, Stop};
use crate::{interrupt, screen};

pub async fn dispatch(command: Command) -> Outcome {
    match command {
        Command::Worker(arguments) => work(arguments).await,
        Command::Run(arguments) => run(arguments).await,
        Command::Resume(arguments) => go_on(arguments).await,
        Command::Show(arguments) => describe(arguments).await,
        Command::Serve(arguments) => serve(arguments).await,
        Command::Runs(arguments) => {
            let crew = project::open(&arguments.dir, &Inputs::new(), Reading::Parsed).build()?;
            runs::print(&connect(&crew, &arguments.cluster).await?.list(&crew, arguments.filter()).await?, &arguments)
        }
        _ => Err(Stop::usage("this command does not take --temporal")),
    }
}

async fn connect(crew: &Crew, cluster: &Cluster) -> Result<Temporal, Stop> {
    let builder = cluster.temporal.iter().flatten().fold(temporal::builder(crew), TemporalBuilder::address);
    let builder = cluster.namespace.iter().fold(builder, TemporalBuilder::namespace);
    Ok(cluster.task_queue.iter().fold(builder, TemporalBuilder::task_queue).connect().await?)
}

/// The flags that lead back to a run.
fn flags(dir: &Path, cluster: &Cluster) -> String {
    let address = cluster
        .temporal
        .clone()
        .flatten()
        .map_or_else(|| " --temporal".to_owned(), |address| screen::flag("temporal", &address));
    let others = [("namespace", &cluster.namespace), ("task-queue", &cluster.task_queue)];
    let others: String =
        others.into_iter().filter_map(|(name, value)| Some(screen::flag(name, value.as_ref()?))).collect();
    screen::dir_flag(dir) + &address + &others
}

fn refuse_model(model: Option<&String>) -> Result<(), Stop> {
    model.map_or(Ok(()), |_| {
        Err(Stop::usage("on Temporal the workers choose the model\n  fix: give --model to `crew worker`"))
    })
}

fn refuse_trial(trial: &Trial) -> Result<(), Stop> {
    match trial.dry_run || trial.until.is_some() {
        true => Err(Stop::usage(
            "a run on Temporal cannot take --dry-run or --until\n  fix: try it here, without --temporal",
        )),
        false => Ok(()),
    }
}

async fn work(arguments: Worker) -> Outcome {
    let log = |event: &Event| match event {
        Event::RunStarted { run_id, .. } => screen::note(format!("Hosting the run {run_id}")),
        Event::Warning { message, .. } => screen::warn(message),
        _ => {}
    };
    let runtime = crate::spans::runtime().on_event(log).build();
    let read = |furthest| arguments.project.open(arguments.model.as_deref(), furthest).runtime(&runtime).build();
    let crew = read(Reading::Bridged)?;
    let as_yaml = read(Reading::Yaml).ok();
    let temporal = connect(&crew, &arguments.cluster).await?;
    let stop = interrupt::signal();
    screen::note(format!("Working for the crew `{}`", crew.name()));
    temporal::work(&temporal, &crew, as_yaml.as_ref(), stop).await?;
    crew.runtime().shutdown().await;
    Ok(Exit::Done)
}

async fn serve(arguments: ServeCrew) -> Outcome {
    let crew = open_for_workers(&arguments.crew)?;
    let temporal = connect(&crew, &arguments.cluster).await?;
    let builder = service::builder(&crew, arguments.listening.http).temporal(&temporal);
    super::serve::serve(&crew, builder, &arguments).await
}

/// The crew, for a process that only starts its runs.
fn open_for_workers(crew: &Runnable) -> Result<Crew, Stop> {
    refuse_model(crew.model.as_ref())?;
    if crew.no_journal || crew.project.locked {
        return Err(Stop::usage(
            "--no-journal and --locked have no meaning for a run on Temporal\n  fix: give --locked to `crew worker`",
        ));
    }
    Ok(crew.project.open(None, Reading::Bridged).build()?)
}

async fn run(arguments: Run) -> Outcome {
    let connected = async {
        refuse_trial(&arguments.trial)?;
        let crew = open_for_workers(&arguments.crew)?;
        Ok::<_, Stop>((arguments.inputs.read_for(&crew)?, connect(&crew, &arguments.cluster).await?, crew))
    };
    let (inputs, temporal, crew) = match connected.await {
        Ok(connected) => connected,
        Err(stop) => return report(Err(stop), &arguments.reporting, None),
    };
    if arguments.detach {
        return detach(&arguments, &crew, temporal, inputs).await;
    }
    if arguments.each.is_some() {
        return batch::batch_with(arguments, None, Arc::new(move |kickoff| kickoff.on_temporal(&temporal))).await;
    }
    let kickoff = arguments
        .record
        .iter()
        .fold(labelled(crew.kickoff(inputs), arguments.labels.clone()), crewkit::Kickoff::record);
    let outcome = follow(&crew, kickoff.on_temporal(&temporal), &arguments.reporting, Arrival::Start).await;
    report(outcome, &arguments.reporting, Some(flags(&arguments.crew.project.dir, &arguments.cluster)))
}

/// Prints one id for each run.
async fn detach(arguments: &Run, crew: &Crew, temporal: Temporal, common: crewkit::Inputs) -> Outcome {
    let lines: Box<dyn Iterator<Item = _> + Send> = match &arguments.each {
        Some(path) => Box::new(RowFile::open(path, crew, &common)?.rows()?.map(|row| row.inputs)),
        None => Box::new(std::iter::once(Ok(crewkit::Inputs::new()))),
    };
    let record = arguments.record.clone();
    let runs = project::batch(crew, common, lines, std::future::pending());
    let labels = arguments.labels.clone();
    let runs = runs.each(move |kickoff| {
        temporal::detached(record.iter().fold(labelled(kickoff, labels.clone()), crewkit::Kickoff::record), &temporal)
    });
    let mut runs = arguments.concurrency.map(NonZeroUsize::get).into_iter().fold(runs, crewkit::Batch::concurrency);
    let mut exit = Exit::Done;
    while let Some(started) = runs.next().await {
        match started {
            Ok(run) if arguments.reporting.json => {
                screen::print(&json!({ "run_id": run.run_id, "status": "running" }).to_string())?
            }
            Ok(run) => screen::print(&run.run_id)?,
            Err(error) => exit = Stop::from(error).report(),
        }
    }
    Ok(exit)
}

/// A whole id is taken at its word, since Temporal's lists lag behind.
fn whole_id(given: Option<&String>) -> Option<String> {
    given.filter(|id| id.len() == "00000000-0000-0000-0000-000000000000".len()).cloned()
}

async fn go_on(arguments: Resume) -> Outcome {
    let outcome = async {
        refuse_model(arguments.model.as_ref())?;
        refuse_trial(&arguments.trial)?;
        let crew = project::open(&arguments.dir, &Inputs::new(), Reading::Bridged).build()?;
        let temporal = connect(&crew, &arguments.cluster).await?;
        let run = match (whole_id(arguments.run.as_ref()), &arguments.run) {
            (Some(run_id), _) => temporal::summary(&temporal, &run_id).await?,
            (None, Some(given)) => runs::find_among(&temporal.runs(&crew).await?, given)?.clone(),
            (None, None) => {
                let mut choice = resume::LatestUnfinished::new(&arguments);
                choice.among(temporal.list(&crew, RunFilter::new()).await?).map_or_else(|| choice.or_running(), Ok)?
            }
        };
        let arrival =
            if matches!(run.status, Status::Paused | Status::Running) { Arrival::Rejoin } else { Arrival::Resume };
        follow(&crew, resume::kickoff(&arguments, &crew, &run)?.on_temporal(&temporal), &arguments.reporting, arrival)
            .await
    };
    report(outcome.await, &arguments.reporting, Some(flags(&arguments.dir, &arguments.cluster)))
}

async fn describe(arguments: Show) -> Outcome {
    let crew = project::open(&arguments.dir, &Inputs::new(), Reading::Parsed).build()?;
    let temporal = connect(&crew, &arguments.cluster).await?;
    let run_id = match (whole_id(arguments.run.as_ref()), &arguments.run) {
        (Some(run_id), _) => run_id,
        (None, Some(given)) => runs::find_among(&temporal.runs(&crew).await?, given)?.run_id.clone(),
        (None, None) => show::latest(temporal.list(&crew, RunFilter::new()).await?)?,
    };
    let run = temporal.get(&run_id).await?;
    match arguments.json {
        true => screen::print_json(&run.output)?,
        false => screen::print(&show::described(&run, &flags(&arguments.dir, &arguments.cluster)))?,
    }
    Ok(Exit::Done)
}
