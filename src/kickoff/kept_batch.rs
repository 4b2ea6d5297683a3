//! A batch or an evaluation, as its journal keeps it: a run with no steps, whose id starts that of each of its runs.

use crewcore::base::text::digest;
use crewcore::values::trial::Trial;
use serde_json::{Value, json};

use crate::journal::entry::{Entry, LINE, Start, VERSION};
use crate::journal::{Origin, new_nonce, new_run_id, unusable};
use crate::live::expand_all;
use crate::{Crew, Inputs, Journal, Kickoff, Labels, Result, Resume, RunLog, Status};

pub struct KeptBatch {
    pub id: String,
    log: Box<dyn RunLog>,
}

/// What a batch begins with.
#[derive(Default)]
pub struct NewBatch {
    pub options: Inputs,
    pub labels: Labels,
    /// Those that all its runs share.
    pub inputs: Inputs,
    pub is_dry: bool,
}

impl KeptBatch {
    pub async fn begin(journal: &dyn Journal, crew: &Crew, batch: NewBatch) -> Result<Self> {
        let nonce = new_nonce();
        let start = Start {
            version: VERSION,
            crew: crew.name().to_owned(),
            time: Some(jiff::Timestamp::now()),
            inputs: expand_all(&crew.0).secrets.marked(&nonce).scrub_inputs(batch.inputs),
            nonce,
            options: batch.options.into_iter().chain(crew.0.options()).collect(),
            labels: batch.labels,
            reading: crew.0.spec.reading,
            trial: batch.is_dry.then(|| Trial { is_dry: true, ..Trial::default() }),
            ..Start::default()
        };
        Self::resume(journal, new_run_id(), start).await
    }

    pub async fn resume(journal: &dyn Journal, id: String, start: Start) -> Result<Self> {
        let mut log = journal.claim(&id).await.map_err(unusable)?;
        log.append(vec![Entry::Start(start).to_line()], false).await.map_err(unusable)?;
        Ok(Self { id, log })
    }

    /// Keeps what its runs came to, where their own entries do not say that.
    pub async fn note(&mut self, results: Vec<Value>) -> Result<()> {
        let lines = results.into_iter().map(|result| Entry::Finished(result).to_line());
        self.log.append(lines.collect(), false).await.map_err(unusable)
    }

    pub async fn end(mut self, status: Status) -> Result<()> {
        self.log.append(vec![Entry::End(json!({ "status": status })).to_line()], false).await.map_err(unusable)
    }
}

/// Makes `kickoff` the run with this number in a batch. With `resume`, it goes on if it has begun.
pub fn in_batch(kickoff: Kickoff, batch: &str, number: impl std::fmt::Display, resume: Option<Resume>) -> Kickoff {
    kickoff.with(|settings| {
        let run_id = format!("{batch}-{number}");
        let line = line_digest(settings.inputs.as_ref().ok());
        settings.options.extend([("batch".to_owned(), json!(batch)), (LINE.to_owned(), json!(line))]);
        settings.origin = match resume {
            Some(mut resume) => {
                resume.run_id = run_id;
                Origin::Batch(resume)
            }
            None => Origin::New(run_id),
        };
    })
}

pub(crate) fn line_digest(inputs: Option<&Inputs>) -> String {
    digest(&json!(inputs).to_string())
}
