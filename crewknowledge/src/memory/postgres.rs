//! Memory in Postgres, for many machines. It needs no extension, since records are ranked here.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use crewcore::BoxError;
use crewcore::base::text::causes;
use jiff::Timestamp;
use rustls_platform_verifier::BuilderVerifierExt;
use tokio::sync::Mutex;
use tokio_postgres::{Client, Config, Row};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::{Record, Store, VERSION, explained, newer};
use crate::Result;
use crate::database::Outcome;
use crate::vectors::Vector;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const TIMEOUT: Duration = Duration::from_secs(120);

/// `time` is in microseconds since 1970, in UTC. The lock keeps two new workers from both making the tables.
const TABLES: &str = "
    SELECT pg_advisory_xact_lock(hashtext('crewkit_memory'));
    CREATE TABLE IF NOT EXISTS crewkit_memory_version (version integer PRIMARY KEY);
    CREATE TABLE IF NOT EXISTS crewkit_memory (
        number bigserial, id text PRIMARY KEY, scope text NOT NULL, time bigint NOT NULL, text text NOT NULL,
        run_id text, task text, agent text, subject text
    );
    CREATE INDEX IF NOT EXISTS crewkit_memory_by_scope ON crewkit_memory (scope, subject);
    CREATE TABLE IF NOT EXISTS crewkit_memory_vectors (
        id text REFERENCES crewkit_memory ON DELETE CASCADE, model text, vector bytea NOT NULL, PRIMARY KEY (id, model)
    );";

struct Postgres {
    config: Config,
    /// One connection, which all the runs of a process take turns at.
    client: Mutex<Option<Client>>,
}

pub(super) fn open(url: &str) -> Result<Arc<dyn Store>> {
    let mut config: Config = url.parse().map_err(|error| {
        format!(
            "`storage` is no URL of Postgres: {}\n  fix: write postgres://USER:PASSWORD@HOST/DATABASE",
            reason(&error)
        )
    })?;
    config.connect_timeout(config.get_connect_timeout().copied().unwrap_or(CONNECT_TIMEOUT));
    Ok(Arc::new(Postgres { config, client: Mutex::default() }))
}

fn reason(error: &(dyn std::error::Error + 'static)) -> String {
    causes(error).map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

fn record(row: &Row) -> Outcome<Record> {
    Ok(Record {
        id: row.try_get("id")?,
        scope: row.try_get("scope")?,
        time: Timestamp::from_microsecond(row.try_get("time")?)?,
        text: row.try_get("text")?,
        run_id: row.try_get("run_id")?,
        task: row.try_get("task")?,
        agent: row.try_get("agent")?,
        subject: row.try_get("subject")?,
    })
}

impl Postgres {
    async fn connect(&self) -> Outcome<Client> {
        let tls = rustls::ClientConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()));
        let tls = tls.with_safe_default_protocol_versions()?.with_platform_verifier()?.with_no_client_auth();
        let (client, connection) = self.config.connect(MakeRustlsConnect::new(tls)).await?;
        tokio::spawn(connection);
        // A role that may not make tables can still use those that are there.
        let is_new: bool =
            client.query_one("SELECT to_regclass('crewkit_memory_version') IS NULL", &[]).await?.try_get(0)?;
        if is_new {
            let mark = format!("INSERT INTO crewkit_memory_version VALUES ({VERSION}) ON CONFLICT DO NOTHING");
            client.batch_execute(&format!("BEGIN; {TABLES} {mark}; COMMIT;")).await?;
        }
        match client.query_one("SELECT max(version) FROM crewkit_memory_version", &[]).await?.try_get(0)? {
            VERSION => Ok(client),
            other => Err(newer(other).into()),
        }
    }

    /// Work that fails or is dropped takes its connection with it, so the next starts on a clean one.
    async fn with<T>(&self, work: impl AsyncFnOnce(&mut Client) -> Outcome<T>) -> Result<T> {
        let mut slot = self.client.lock().await;
        let attempt = async {
            let mut client = match slot.take() {
                // A server may have closed an idle connection without a word.
                Some(client) if client.check_connection().await.is_ok() => client,
                _ => self.connect().await?,
            };
            let outcome = work(&mut client).await?;
            *slot = Some(client);
            Ok::<_, BoxError>(outcome)
        };
        let late = |_| format!("there was no answer within {TIMEOUT:?}").into();
        let fix =
            "check `storage`, and that the server is running; one without a trusted certificate needs sslmode=disable";
        let outcome = tokio::time::timeout(TIMEOUT, attempt).await.map_err(late).flatten();
        outcome.map_err(|error| explained("Postgres", &reason(&*error), fix))
    }
}

#[async_trait]
impl Store for Postgres {
    async fn add(&self, records: Vec<Record>) -> Result<()> {
        self.with(async move |client| {
            let transaction = client.transaction().await?;
            // Two reruns at once would each miss the other's record, and both would stay.
            transaction.batch_execute("SELECT pg_advisory_xact_lock(hashtext('crewkit_memory'))").await?;
            let insert =
                "INSERT INTO crewkit_memory VALUES (DEFAULT, $1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT DO NOTHING";
            let insert = transaction.prepare(insert).await?;
            let supersede = "DELETE FROM crewkit_memory WHERE scope = $1 AND subject = $2 AND id != $3";
            for Record { id, scope, time, text, run_id, task, agent, subject } in &records {
                let time = time.as_microsecond();
                let added =
                    transaction.execute(&insert, &[id, scope, &time, text, run_id, task, agent, subject]).await?;
                if added > 0 && subject.is_some() {
                    transaction.execute(supersede, &[scope, subject, id]).await?;
                }
            }
            Ok(transaction.commit().await?)
        })
        .await
    }

    async fn records(&self, scope: Option<&str>) -> Result<Vec<Record>> {
        let query = "SELECT * FROM crewkit_memory WHERE $1::text IS NULL OR scope = $1 ORDER BY scope, time, number";
        self.with(async move |client| client.query(query, &[&scope]).await?.iter().map(record).collect()).await
    }

    async fn vectors(&self, scope: Option<&str>, model: &str) -> Result<BTreeMap<String, Vector>> {
        let query = "SELECT id, vector FROM crewkit_memory JOIN crewkit_memory_vectors USING (id)
            WHERE ($1::text IS NULL OR scope = $1) AND model = $2";
        self.with(async move |client| {
            client
                .query(query, &[&scope, &model])
                .await?
                .iter()
                .map(|row| Ok((row.try_get(0)?, row.try_get(1)?)))
                .collect()
        })
        .await
    }

    async fn add_vectors(&self, model: &str, vectors: Vec<(String, Vector)>) -> Result<()> {
        let (ids, vectors): (Vec<_>, Vec<_>) = vectors.into_iter().unzip();
        let insert = "INSERT INTO crewkit_memory_vectors
            SELECT id, $1, vector FROM unnest($2::text[], $3::bytea[]) AS given (id, vector) JOIN crewkit_memory USING (id)
            FOR KEY SHARE OF crewkit_memory ON CONFLICT DO NOTHING";
        self.with(async move |client| Ok(client.execute(insert, &[&model, &ids, &vectors]).await.map(drop)?)).await
    }

    async fn forget(&self, ids: Vec<String>) -> Result<()> {
        self.with(async move |client| {
            Ok(client.execute("DELETE FROM crewkit_memory WHERE id = ANY($1)", &[&ids]).await.map(drop)?)
        })
        .await
    }
}
