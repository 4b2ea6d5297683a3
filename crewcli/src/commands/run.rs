//! `crew run` and `crew replay`, and how any one run is followed and reported.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::sync::{Arc, Mutex};

use crewcore::lock;
use crewkit::internal::{project, runs};
use crewkit::{Crew, CrewBuilder, CrewOutput, Event, Inputs, Kickoff, SqliteJournal};

use crate::arguments::{Replay, Reporting, Run, open};
use crate::exit::{Exit, Outcome, Stop};
use crate::interrupt;
use crate::screen::{self, Progress, Terminal};
use crate::spans;

pub async fn run(arguments: Run) -> Outcome {
    let (dir, labels, journal) = (&arguments.crew.project.dir, arguments.crew.labels(), arguments.crew.journal());
    let outcome = async {
        let (inputs, crew) = (arguments.inputs.read()?, attended(build(dir, &labels, journal)).build()?);
        project::misspelt_inputs(&crew, &inputs).iter().for_each(screen::warn);
        let kickoff = arguments.record.iter().fold(crew.kickoff(inputs), Kickoff::record);
        follow(&crew, runs::labelled(kickoff, labels), &arguments.reporting).await
    };
    report(outcome.await, &arguments.reporting, (!arguments.crew.no_journal).then(|| screen::dir_flag(dir)))
}

pub async fn replay(arguments: Replay) -> Outcome {
    let outcome = async {
        let crew = open(&arguments.dir, &runs::labels_in(&arguments.file)?).build()?;
        follow(&crew, crewkit::testing::replay(&crew, &arguments.file), &arguments.reporting).await
    };
    report(outcome.await, &arguments.reporting, None)
}

pub(super) fn build(dir: &Path, labels: &Inputs, journal: Option<SqliteJournal>) -> CrewBuilder {
    journal.into_iter().fold(open(dir, labels), CrewBuilder::journal)
}

/// Lets the person at the terminal sign in to servers.
pub(super) fn attended(builder: CrewBuilder) -> CrewBuilder {
    match Terminal::attended(None) {
        Some(_) => builder.runtime(&spans::runtime().on_sign_in(screen::browser(true)).build()),
        None => builder,
    }
}

pub(super) async fn follow(crew: &Crew, kickoff: Kickoff, reporting: &Reporting) -> Result<CrewOutput, Stop> {
    let progress = Arc::new(Mutex::new(Progress::new(crew, reporting.quiet, reporting.json)));
    let mut kickoff = kickoff.cancel_on(interrupt::signal());
    if let Some(terminal) = Terminal::attended(Some(progress.clone())) {
        kickoff = kickoff.person(terminal);
    }
    kickoff = kickoff.on_event(move |event| lock(&progress).show(event));
    if let Some(path) = &reporting.events {
        kickoff = kickoff.on_event(event_log(path)?);
    }
    Ok(kickoff.await?)
}

/// `flags` lead `crew resume` to where the run is kept, if it is.
pub(super) fn report(outcome: Result<CrewOutput, Stop>, reporting: &Reporting, flags: Option<String>) -> Outcome {
    let output = match &outcome {
        Ok(output) => output.clone(),
        Err(Stop::Crewkit(error)) => project::as_output(error),
        Err(Stop::Other(_, message)) => {
            let mut output = CrewOutput::default();
            output.error = Some(message.clone());
            output
        }
    };
    if reporting.json {
        screen::print_json(&output)?;
    } else if outcome.is_ok() {
        screen::print(&output.raw)?;
    } else {
        screen::finished_work(&output);
    }
    let Err(stop) = outcome else { return Ok(Exit::Done) };
    let (is_resumable, would_recur, exit) = (stop.is_resumable(), stop.would_recur(), stop.report());
    if let Some(flags) = flags.filter(|_| is_resumable) {
        let how = screen::how_to_resume(&output.run_id, &flags, output.questions.first());
        screen::note(
            how + if would_recur { " with --from TASK, to do that task and those after it again" } else { "" },
        );
    }
    Ok(exit)
}

/// Writes each event as it happens, so that the file can be followed and survives a crash.
pub(super) fn event_log(path: &Path) -> Result<impl Fn(&Event) + Send + Sync + use<>, Stop> {
    let shown = path.display().to_string();
    let created = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| File::create(path));
    let file = created
        .map_err(|error| Stop::usage(format!("cannot write events to {shown}: {error}\n  fix: check --events")))?;
    let file = Mutex::new(Some(file));
    Ok(move |event: &Event| {
        let line = crewcore::base::json::with_plain_integers(serde_json::to_string(event).unwrap_or_default()) + "\n";
        let mut file = lock(&file);
        if let Some(Err(error)) = file.as_mut().map(|file| file.write_all(line.as_bytes())) {
            screen::warn(format!("no more events are written to {shown}: {error}"));
            *file = None;
        }
    })
}
