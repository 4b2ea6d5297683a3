//! `crew run` and `crew replay`, and how any one run is followed and reported.

use std::path::Path;
use std::sync::{Arc, Mutex};

use crewcore::lock;
use crewcore::values::reading::Reading;
use crewkit::internal::{project, runs};
use crewkit::{Crew, CrewBuilder, CrewOutput, Inputs, Kickoff, SqliteJournal, Status};

use crate::arguments::{Replay, Reporting, Run, open};
use crate::event_file::{Arrival, EventFile};
use crate::exit::{Exit, Outcome, Stop};
use crate::screen::{self, Progress, Terminal};
use crate::{interrupt, spans};

pub async fn run(arguments: Run) -> Outcome {
    let dir = &arguments.crew.project.dir;
    let options = arguments.crew.options();
    let journal = arguments.crew.journal();
    let outcome = async {
        let crew = attended(build(dir, &options, Reading::Bridged, journal)).build()?;
        let inputs = arguments.inputs.read_for(&crew)?;
        project::misspelt_inputs(&crew, &inputs).iter().for_each(screen::warn);
        let kickoff = arguments.trial.applied_to(labelled(crew.kickoff(inputs), arguments.labels.clone()));
        let kickoff = arguments.record.iter().fold(kickoff, Kickoff::record);
        follow(&crew, runs::with_options(kickoff, options), &arguments.reporting, Arrival::Start).await
    };
    report(outcome.await, &arguments.reporting, (!arguments.crew.no_journal).then(|| screen::dir_flag(dir)))
}

pub async fn replay(arguments: Replay) -> Outcome {
    let outcome = async {
        let start = runs::start_of_recording(&arguments.file)?;
        let crew = open(&arguments.dir, &start.options, start.reading).build()?;
        follow(&crew, crewkit::testing::replay(&crew, &arguments.file), &arguments.reporting, Arrival::Start).await
    };
    report(outcome.await, &arguments.reporting, None)
}

pub(super) fn build(dir: &Path, options: &Inputs, furthest: Reading, journal: Option<SqliteJournal>) -> CrewBuilder {
    journal.into_iter().fold(open(dir, options, furthest), CrewBuilder::journal)
}

pub(super) fn labelled(kickoff: Kickoff, labels: impl IntoIterator<Item = (String, String)>) -> Kickoff {
    labels.into_iter().fold(kickoff, |kickoff, (name, value)| kickoff.label(name, value))
}

/// Lets the person at the terminal sign in to servers.
pub(super) fn attended(builder: CrewBuilder) -> CrewBuilder {
    match Terminal::attended(None) {
        Some(_) => builder.runtime(&spans::runtime().on_sign_in(screen::browser(true)).build()),
        None => builder,
    }
}

pub(super) async fn follow(
    crew: &Crew,
    kickoff: Kickoff,
    reporting: &Reporting,
    arrival: Arrival,
) -> Result<CrewOutput, Stop> {
    let progress = Arc::new(Mutex::new(Progress::new(crew, reporting.quiet, reporting.json)));
    let mut kickoff = kickoff.cancel_on(interrupt::signal());
    if let Some(terminal) = Terminal::attended(Some(progress.clone())) {
        kickoff = kickoff.person(terminal);
    }
    kickoff = kickoff.on_event(move |event| lock(&progress).show(event));
    if let Some(path) = &reporting.events {
        let events = EventFile::open(path, arrival)?;
        kickoff = kickoff.on_event(move |event| events.write(event));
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
        screen::print_json(&crewcore::values::output::published(&output))?;
    } else if outcome.is_ok() {
        screen::print(&output.raw)?;
    } else {
        screen::finished_work(&output);
    }
    if output.dry_run && !reporting.quiet {
        screen::note("This was a dry run, so no output file or memory was written.");
    }
    let Err(stop) = outcome else {
        let left_over = flags.filter(|_| output.status == Status::Paused && !reporting.quiet);
        left_over.iter().for_each(|flags| screen::note(screen::how_to_resume(&output.run_id, flags, None)));
        return Ok(Exit::Done);
    };
    let is_resumable = stop.is_resumable();
    let would_recur = stop.would_recur();
    let exit = stop.report();
    if let Some(flags) = flags.filter(|_| is_resumable) {
        let how = screen::how_to_resume(&output.run_id, &flags, output.questions.first());
        let again = match (would_recur, &output.methods) {
            (false, _) => "",
            (true, None) => " with --from TASK, to do that task and those after it again",
            (true, Some(_)) => " with --from METHOD, to run that method and what follows from it again",
        };
        screen::note(how + again);
    }
    Ok(exit)
}
