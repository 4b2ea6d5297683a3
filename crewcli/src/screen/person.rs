//! The person at the terminal.

use std::io::{self, IsTerminal, Write};
use std::sync::{Arc, Mutex};

use console::style;
use crewcore::base::text::{head, spelt_out};
use crewcore::lock;
use crewkit::{
    Approval, Elicitation, ElicitationReply, Person, Question, Review, RunContext, SignIn, ToolCall, async_trait,
};
use serde_json::Map;
use tokio::io::{AsyncBufReadExt, BufReader, Lines, Stdin};

use super::form::Field;
use super::{Progress, defused, note};

const MAX_SHOWN_CHARS: usize = 4000;

pub struct Terminal {
    /// Whoever holds it is asking, so questions come one at a time.
    keyboard: tokio::sync::Mutex<Lines<BufReader<Stdin>>>,
    progress: Option<Arc<Mutex<Progress>>>,
}

/// One exchange with the person. The run's progress is off the screen until it is dropped.
struct Dialogue<'a> {
    keyboard: tokio::sync::MutexGuard<'a, Lines<BufReader<Stdin>>>,
    progress: Option<&'a Mutex<Progress>>,
}

impl Terminal {
    /// `None` unless somebody can both see a question and answer it.
    pub fn attended(progress: Option<Arc<Mutex<Progress>>>) -> Option<Self> {
        let keyboard = || BufReader::new(tokio::io::stdin()).lines().into();
        (io::stdin().is_terminal() && io::stderr().is_terminal()).then(|| Self { keyboard: keyboard(), progress })
    }

    async fn dialogue(&self, heading: &str, body: &str) -> Dialogue<'_> {
        let dialogue = Dialogue { keyboard: self.keyboard.lock().await, progress: self.progress.as_deref() };
        dialogue.progress.iter().for_each(|progress| lock(progress).pause());
        note(format!("{}\n{}", style(defused(heading)).for_stderr().magenta().bold(), defused(body)));
        dialogue
    }
}

impl Dialogue<'_> {
    /// `None` at the end of input.
    async fn ask(&mut self, prompt: &str) -> Option<String> {
        let _ = write!(io::stderr(), "{} ", style(defused(prompt)).for_stderr().bold());
        Some(self.keyboard.next_line().await.ok()??.trim().to_owned())
    }

    async fn confirm(&mut self, question: &str) -> Option<bool> {
        Some(["y", "yes"].contains(&self.ask(&format!("{question} [y/N]")).await?.to_lowercase().as_str()))
    }

    async fn decide(&mut self) -> Option<Approval> {
        loop {
            match self.ask("Run it? [y]es, [e]dit the arguments, [n]o:").await?.to_lowercase().as_str() {
                "y" | "yes" => return Some(Approval::Approve),
                "n" | "no" => {
                    let reason = self.ask("Why not? The agent is told:").await?;
                    return Some(Approval::Deny(if reason.is_empty() {
                        "the person said no".to_owned()
                    } else {
                        reason
                    }));
                }
                "e" | "edit" => {
                    match crewcore::base::json::parse_object(&self.ask("The arguments, as JSON on one line:").await?) {
                        Ok(arguments) => return Some(Approval::Edit(arguments)),
                        Err(_) => note("That is not a JSON object."),
                    }
                }
                _ => {}
            }
        }
    }

    async fn fill_in(&mut self, request: &Elicitation) -> Option<ElicitationReply> {
        if let Some(url) = &request.url {
            note(defused(head(url, MAX_SHOWN_CHARS)));
        }
        if !self.confirm(if request.url.is_some() { "Will you open this page?" } else { "Answer it?" }).await? {
            return Some(ElicitationReply::Decline);
        }
        let mut content = Map::new();
        for field in Field::all(&request.schema) {
            loop {
                match field.read(&self.ask(&field.prompt()).await?) {
                    Ok(value) => break content.extend(value.map(|value| (field.name.to_owned(), value))),
                    Err(objection) => note(defused(&objection)),
                }
            }
        }
        Some(ElicitationReply::Accept(content))
    }
}

impl Drop for Dialogue<'_> {
    fn drop(&mut self) {
        self.progress.iter().for_each(|progress| lock(progress).resume());
    }
}

#[async_trait]
impl Person for Terminal {
    fn name(&self) -> Option<String> {
        login_name()
    }

    async fn approve(&self, context: &RunContext, call: &ToolCall) -> Approval {
        // In full, because what is not shown cannot be approved.
        let heading = format!("{} wants to call {} with:", context.agent_role(), call.name);
        let mut dialogue = self
            .dialogue(&heading, &spelt_out(&crewcore::base::json::with_plain_integers(format!("{:#}", call.arguments))))
            .await;
        dialogue.decide().await.unwrap_or(Approval::Unanswered)
    }

    async fn review(&self, context: &RunContext, answer: &str) -> Review {
        let mut dialogue = self.dialogue(&format!("The answer to `{}`:", context.task_name()), answer).await;
        match dialogue.ask("Press Enter to accept it, or type what should change:").await {
            Some(feedback) if feedback.is_empty() => Review::Approve,
            Some(feedback) => Review::Revise(feedback),
            None => Review::Unanswered,
        }
    }

    async fn feedback(&self, _: &RunContext, question: &Question) -> Option<String> {
        let heading = format!("{}: {}", question.task, question.message.as_deref().unwrap_or_default());
        let mut dialogue = self.dialogue(&heading, question.answer.as_deref().unwrap_or_default()).await;
        match question.options.as_slice() {
            [] => dialogue.ask("Your answer:").await,
            labels => dialogue.ask(&format!("Answer {}, or in your own words:", labels.join(" or "))).await,
        }
    }

    async fn elicit(&self, _: &RunContext, request: &Elicitation) -> ElicitationReply {
        let heading = format!("The MCP server `{}` asks:", request.server);
        let mut dialogue = self.dialogue(&heading, head(&request.message, MAX_SHOWN_CHARS)).await;
        dialogue.fill_in(request).await.unwrap_or(ElicitationReply::Cancel)
    }
}

pub fn login_name() -> Option<String> {
    ["USER", "LOGNAME", "USERNAME"]
        .into_iter()
        .find_map(|name| std::env::var(name).ok().filter(|user| !user.is_empty()))
}

/// Prints the address of a sign-in page and, if it may, opens it in `BROWSER` or the system's own.
pub fn browser(may_open: bool) -> impl Fn(&SignIn) + Send + Sync + 'static {
    move |SignIn { server, url, .. }| {
        note(defused(&format!("To sign in to `{server}`, open this page in a browser on this machine:\n  {url}")));
        // The address is on the screen, so a failure to open it needs no message.
        let _ = match std::env::var("BROWSER").ok().filter(|program| !program.is_empty()) {
            _ if !may_open => Ok(()),
            Some(program) => open::with_detached(url, program),
            None => open::that_detached(url),
        };
    }
}
