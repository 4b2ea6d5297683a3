//! The tables of `jobs.db`, and every statement on them.

use crewcore::base::json::parse_stored;
use crewcore::step::QueuedAnswer;
use crewcore::values::event::Event;
use crewcore::values::output::CrewOutput;
use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, Params, Result, Row};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Filter, Inputs, JobStatus, Ticket};

/// `updated` is in milliseconds since 1970. `crashes` counts the attempts that began and were not seen to end. The last
/// event of a settled job holds its output. What a job's client sent is in a table of its own, since it may be large.
pub(super) const TABLES: &str = "
    CREATE TABLE jobs (
        number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, scope TEXT NOT NULL, session TEXT, status TEXT NOT NULL,
        owner TEXT NOT NULL, updated INTEGER NOT NULL, crashes INTEGER NOT NULL DEFAULT 0,
        answers TEXT NOT NULL DEFAULT '[]', answers_given INTEGER NOT NULL DEFAULT 0
    );
    CREATE INDEX jobs_by_status ON jobs (scope, status);
    CREATE TABLE requests (job INTEGER PRIMARY KEY REFERENCES jobs ON DELETE CASCADE, ticket TEXT NOT NULL, inputs TEXT NOT NULL);
    CREATE TABLE events (
        job INTEGER NOT NULL REFERENCES jobs ON DELETE CASCADE, number INTEGER NOT NULL, event TEXT NOT NULL,
        PRIMARY KEY (job, number)
    );
    CREATE TABLE sessions (
        scope TEXT NOT NULL, id TEXT NOT NULL, version INTEGER NOT NULL, turn TEXT, session TEXT NOT NULL,
        PRIMARY KEY (scope, id)
    );
    CREATE INDEX sessions_by_turn ON sessions (turn);";

const LAST_EVENT: &str = "(SELECT ifnull(max(number), 0) FROM events WHERE job = jobs.number)";

pub(super) struct Record {
    pub number: i64,
    pub id: String,
    pub status: JobStatus,
    pub owner: String,
    pub updated_at: Timestamp,
    pub crashes: u32,
    /// All that it was ever given, and how many of them an attempt has had.
    pub answers: Vec<QueuedAnswer>,
    pub answers_given: usize,
    pub ticket: Ticket,
    pub inputs: Inputs,
    pub last_event: u64,
    /// If its last event is an ending.
    pub output: Option<CrewOutput>,
}

/// The jobs and sessions of one scope.
#[derive(Clone, Copy)]
pub(super) struct Records<'a> {
    pub connection: &'a Connection,
    pub scope: &'a str,
}

pub(super) fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default()
}

/// A damaged value is taken for none, so that one job cannot fail the others of its transaction.
fn parsed<T: DeserializeOwned>(row: &Row<'_>, column: &str) -> Option<T> {
    parse_stored(row.get_ref(column).ok()?.as_str().ok()?).ok()
}

fn status(row: &Row<'_>) -> Result<JobStatus> {
    let name: String = row.get("status")?;
    Ok(JobStatus::ALL.into_iter().find(|status| status.name() == name).unwrap_or(JobStatus::Failed))
}

fn record(row: &Row<'_>) -> Result<Record> {
    let answers: Vec<_> = parsed(row, "answers").unwrap_or_default();
    Ok(Record {
        number: row.get("number")?,
        id: row.get("id")?,
        status: status(row)?,
        owner: row.get("owner")?,
        updated_at: Timestamp::from_millisecond(row.get("updated")?).unwrap_or_default(),
        crashes: row.get("crashes")?,
        answers_given: (row.get::<_, u32>("answers_given")? as usize).min(answers.len()),
        answers,
        ticket: parsed(row, "ticket").unwrap_or_default(),
        inputs: parsed(row, "inputs").unwrap_or_default(),
        last_event: row.get::<_, i64>("last_event")?.cast_unsigned(),
        output: match parsed(row, "event") {
            Some(Event::RunFinished { output, .. }) => Some(output),
            _ => None,
        },
    })
}

fn now() -> i64 {
    Timestamp::now().as_millisecond()
}

impl Records<'_> {
    fn change(self, statement: &str, parameters: impl Params) -> Result<bool> {
        Ok(self.connection.prepare_cached(statement)?.execute(parameters)? > 0)
    }

    fn rows<T>(self, query: &str, parameters: impl Params, read: impl FnMut(&Row<'_>) -> Result<T>) -> Result<Vec<T>> {
        self.connection.prepare_cached(query)?.query_map(parameters, read)?.collect()
    }

    fn row<T>(
        self,
        query: &str,
        parameters: impl Params,
        read: impl FnOnce(&Row<'_>) -> Result<T>,
    ) -> Result<Option<T>> {
        self.connection.prepare_cached(query)?.query_row(parameters, read).optional()
    }

    fn records(self, condition: &str, parameters: impl Params) -> Result<Vec<Record>> {
        let query = format!(
            "SELECT jobs.*, ticket, inputs, {LAST_EVENT} AS last_event,
                (SELECT event FROM events WHERE job = jobs.number ORDER BY number DESC LIMIT 1) AS event
            FROM jobs JOIN requests ON job = jobs.number WHERE {condition}"
        );
        self.rows(&query, parameters, record)
    }

    /// False if there is a job with this id.
    pub fn add(self, id: &str, owner: &str, ticket: &Ticket, inputs: &Inputs) -> Result<bool> {
        let job = "INSERT INTO jobs (id, scope, session, status, owner, updated) VALUES (?, ?, ?, 'queued', ?, ?) ON CONFLICT DO NOTHING";
        let request = "INSERT INTO requests VALUES (last_insert_rowid(), ?, ?)";
        Ok(self.change(job, (id, self.scope, &ticket.session, owner, now()))?
            && self.change(request, (to_json(ticket), to_json(inputs)))?)
    }

    pub fn get(self, id: &str) -> Result<Option<Record>> {
        Ok(self.records("id = ? AND +scope = ?", (id, self.scope))?.pop())
    }

    pub fn position(self, id: &str) -> Result<Option<(JobStatus, u64)>> {
        let query = format!("SELECT status, {LAST_EVENT} FROM jobs WHERE id = ? AND +scope = ?");
        self.row(&query, (id, self.scope), |row| Ok((status(row)?, row.get::<_, i64>(1)?.cast_unsigned())))
    }

    /// One more than the limit, if there are that many, and any total. `None` if `before` names no job.
    pub fn list(self, filter: &Filter) -> Result<Option<(Vec<Record>, usize)>> {
        let before = match &filter.before {
            Some(id) => {
                self.row("SELECT number FROM jobs WHERE id = ? AND +scope = ?", (id, self.scope), |row| row.get(0))?
            }
            None => Some(i64::MAX),
        };
        let Some(before) = before else { return Ok(None) };
        // With `+` SQLite passes over the index, and reads the table from its end.
        let of_status =
            if filter.status.is_some() { "scope = ?1 AND status = ?2" } else { "+scope = ?1 AND ?2 IS NULL" };
        let condition = format!("{of_status} AND (?3 IS NULL OR session = ?3)");
        let (scope, status, session) = (self.scope, filter.status.map(JobStatus::name), &filter.session);
        let page = format!("{condition} AND jobs.number < ?4 ORDER BY jobs.number DESC LIMIT ?5");
        let records = self.records(&page, (scope, status, session, before, filter.limit as i64 + 1))?;
        let count = || {
            self.row(&format!("SELECT count(*) FROM jobs WHERE {condition}"), (scope, status, session), |row| {
                row.get::<_, u32>(0)
            })
        };
        Ok(Some((records, if filter.counts { count()?.unwrap_or_default() as usize } else { 0 })))
    }

    pub fn owners_of_unsettled(self) -> Result<Vec<String>> {
        let query = "SELECT owner FROM jobs WHERE scope = ? AND status IN ('queued', 'running') GROUP BY owner ORDER BY min(number)";
        self.rows(query, [self.scope], |row| row.get(0))
    }

    /// Returns the ids of the jobs that `heir` now has, the oldest first.
    pub fn hand_over(self, owner: &str, heir: &str, only: Option<&str>) -> Result<Vec<String>> {
        let statement = "UPDATE jobs SET owner = ?3, status = 'queued'
            WHERE scope = ?1 AND status IN ('queued', 'running') AND owner = ?2 AND (?4 IS NULL OR id = ?4) RETURNING number, id";
        let mut jobs: Vec<(i64, String)> =
            self.rows(statement, (self.scope, owner, heir, only), |row| Ok((row.get(0)?, row.get(1)?)))?;
        jobs.sort();
        Ok(jobs.into_iter().map(|(_, id)| id).collect())
    }

    /// False unless the job has the status `from`.
    pub fn requeue(self, id: &str, owner: &str, from: JobStatus) -> Result<bool> {
        let statement =
            "UPDATE jobs SET status = 'queued', owner = ?, updated = ?, crashes = 0 WHERE id = ? AND status = ?";
        self.change(statement, (owner, now(), id, from.name()))
    }

    /// Notes that an attempt begins, and returns the job as it was.
    pub fn begin(self, id: &str) -> Result<Option<Record>> {
        let record = self.get(id)?;
        self.change(
            "UPDATE jobs SET status = 'running', updated = ?, crashes = crashes + 1 WHERE id = ?",
            (now(), id),
        )?;
        Ok(record)
    }

    /// Notes that an attempt ended in good order, and that the job needs another.
    pub fn put_back(self, id: &str, answers_given: usize) -> Result<()> {
        let statement = "UPDATE jobs SET status = 'queued', updated = ?, crashes = max(crashes - 1, 0), answers_given = ? WHERE id = ?";
        self.change(statement, (now(), answers_given as i64, id)).map(drop)
    }

    /// Returns the number that `event`, the job's ending, has been given.
    pub fn settle(self, job: &Record, status: JobStatus, answers_given: usize, event: &str) -> Result<u64> {
        let statement = "UPDATE jobs SET status = ?, updated = ?, crashes = 0, answers_given = ? WHERE number = ?";
        self.change(statement, (status.name(), now(), answers_given as i64, job.number))?;
        self.add_event(job.number, job.last_event + 1, event).map(|()| job.last_event + 1)
    }

    /// Returns the status that the job had, or `None` if it has ended or has an answer to one of those questions.
    pub fn add_answers(self, id: &str, owner: &str, answers: Vec<QueuedAnswer>) -> Result<Option<JobStatus>> {
        let Some(mut job) = self.get(id)?.filter(|job| !job.status.has_ended()) else { return Ok(None) };
        for new in answers {
            if job.answers[job.answers_given..]
                .iter()
                .any(|known| known.question_id == new.question_id && known.earlier == new.earlier)
            {
                return Ok(None);
            }
            job.answers.push(new);
        }
        self.change("UPDATE jobs SET answers = ? WHERE id = ?", (to_json(&job.answers), id))?;
        self.requeue(id, owner, JobStatus::Paused).map(|_| Some(job.status))
    }

    /// Nothing is added to a job that has been removed.
    pub fn add_event(self, job: i64, number: u64, event: &str) -> Result<()> {
        let statement = "INSERT OR IGNORE INTO events SELECT number, ?, ? FROM jobs WHERE number = ?";
        self.change(statement, (number.cast_signed(), event, job)).map(drop)
    }

    /// As JSON, each with its number.
    pub fn events(self, id: &str, after: u64, limit: u32) -> Result<Vec<(u64, String)>> {
        let query = "SELECT number, event FROM events WHERE job = (SELECT number FROM jobs WHERE id = ?) AND number > ? ORDER BY number LIMIT ?";
        self.rows(query, (id, after.cast_signed(), limit), |row| {
            Ok((row.get::<_, i64>(0)?.cast_unsigned(), row.get(1)?))
        })
    }

    /// Of any scope. A job stays while it is under way, or while its session has yet to take in its turn.
    pub fn remove(self, id: &str) -> Result<()> {
        let statement = "DELETE FROM jobs WHERE id = ?1 AND status NOT IN ('queued', 'running')
            AND NOT (status = 'completed' AND EXISTS (SELECT 1 FROM sessions WHERE turn = ?1))";
        self.change(statement, [id]).map(drop)
    }

    pub fn session(self, id: &str) -> Result<Option<(u64, Value)>> {
        let query = "SELECT version, session FROM sessions WHERE scope = ? AND id = ?";
        self.row(query, (self.scope, id), |row| {
            Ok((row.get::<_, i64>(0)?.cast_unsigned(), parsed(row, "session").unwrap_or_default()))
        })
    }

    pub fn replace_session(self, id: &str, version: u64, session: &Value) -> Result<bool> {
        let statement = match version {
            0 => "INSERT INTO sessions VALUES (?1, ?2, ?3 + 1, ?4, ?5) ON CONFLICT DO NOTHING",
            _ => {
                "UPDATE sessions SET version = ?3 + 1, turn = ?4, session = ?5 WHERE scope = ?1 AND id = ?2 AND version = ?3"
            }
        };
        self.change(
            statement,
            (self.scope, id, version.cast_signed(), session["turn"]["job"].as_str(), to_json(session)),
        )
    }

    pub fn delete_session(self, id: &str) -> Result<()> {
        self.change("DELETE FROM sessions WHERE scope = ? AND id = ?", (self.scope, id)).map(drop)
    }
}
