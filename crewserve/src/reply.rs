//! A job's answer, piece by piece, for a client that cannot take back what it has shown.

use std::sync::Arc;

use crewcore::values::event::Event;
use futures::StreamExt;
use futures::stream::{self, BoxStream};

use crate::{Job, JobStatus, Jobs, Profile, Result};

pub(crate) enum Piece {
    /// More of the answer. If the job completes, these come to the whole of it.
    Text(String),
    Event(Arc<Event>),
    /// Always the last. The job has settled, unless the server is stopping.
    End(Result<Box<Job>>),
}

/// What happens to a job after the event with this number, until it settles.
pub(crate) async fn pieces(jobs: &Jobs, id: &str, after: u64) -> Result<BoxStream<'static, Piece>> {
    let following =
        (jobs.watch_until_settled(id, after).await?, Reply::new(&jobs.profile), jobs.clone(), id.to_owned());
    let next = async |following: Option<(crate::Feed, Reply, Jobs, String)>| {
        let (mut feed, mut reply, jobs, id) = following?;
        if let Some(notice) = feed.next().await {
            let piece = reply.hear(&notice.event).map_or(Piece::Event(notice.event), Piece::Text);
            return Some((vec![piece], Some((feed, reply, jobs, id))));
        }
        let job = jobs.get(&id).await;
        let answer = job.as_ref().ok().filter(|job| job.status == JobStatus::Completed);
        let rest = answer.map(|job| reply.rest(&job.output.raw)).filter(|rest| !rest.is_empty());
        Some((rest.map(Piece::Text).into_iter().chain([Piece::End(job.map(Box::new))]).collect(), None))
    };
    Ok(stream::unfold(Some(following), next).flat_map(stream::iter).boxed())
}

struct Reply {
    /// `None` if no text is sure to be the answer, or no more of it is.
    task: Option<String>,
    heard: String,
    sent: usize,
}

impl Reply {
    fn new(profile: &Profile) -> Self {
        Self { task: profile.streamed_task.clone(), heard: String::new(), sent: 0 }
    }

    /// What can be sent now. An answer has no white space at its ends, so that is held back.
    fn hear(&mut self, event: &Event) -> Option<String> {
        match event {
            Event::Text { task, text, .. } if self.task.as_ref() == Some(task) => {
                self.heard.push_str(text);
                let sure = self.heard.trim();
                let piece = sure[std::mem::replace(&mut self.sent, sure.len())..].to_owned();
                Some(piece).filter(|piece| !piece.is_empty())
            }
            Event::ModelRetrying { task, .. }
            | Event::TextWithdrawn { task, .. }
            | Event::ModelReplied { task, .. } => {
                self.task.take_if(|own| own == task && self.sent > 0);
                None
            }
            _ => None,
        }
    }

    /// What is left to send. If a request broke off and its repeat said something else, that is the whole answer.
    fn rest(&self, answer: &str) -> String {
        answer.strip_prefix(self.heard.trim()).map_or_else(|| format!("\n\n{answer}"), str::to_owned)
    }
}
