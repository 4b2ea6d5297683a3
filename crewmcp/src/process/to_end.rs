//! A program that is run once: given its input, and waited for.

use std::process::ExitStatus;
use std::time::Duration;

use crewcore::base::secrets::Secrets;
use crewcore::plan::{script_of, server};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::{Process, STDERR_TIMEOUT};

const MAX_OUTPUT_BYTES: usize = 16 << 20;
/// How often a program is looked at while its output is open, and once that has ended.
const WHILE_OPEN: Duration = Duration::from_millis(50);
const ONCE_ENDED: Duration = Duration::from_millis(1);

pub struct Finished {
    pub status: ExitStatus,
    pub output: String,
    /// The end of its standard error, without secrets.
    pub errors: String,
}

/// Dropping the future kills the program, and whatever it has started.
pub async fn run_to_end(target: &server::Process, input: &[u8], secrets: &Secrets) -> Result<Finished, String> {
    // An interpreter would only exit with a failure, which a guardrail means as a verdict.
    let script = script_of(&target.command, target.args.first().map(String::as_str));
    if let Some(script) = script.filter(|script| target.cwd.is_dir() && !target.cwd.join(script).exists()) {
        return Err(format!("there is no file {script}; write its path from {}", target.cwd.display()));
    }
    let (process, (mut stdin, stdout)) = Process::spawn(target, secrets)?;
    let watch = process.watch();
    let mut output = Vec::new();
    let mut stdout = stdout.take(MAX_OUTPUT_BYTES as u64 + 1);
    let writing = async move {
        // A program is free not to read its input.
        let _ = stdin.write_all(input).await;
        drop(stdin);
        std::future::pending().await
    };
    // A daemon that the program left behind may hold its output open for ever.
    let outlived = async {
        watch.exit(WHILE_OPEN).await;
        tokio::time::sleep(STDERR_TIMEOUT).await;
    };
    let working = async {
        tokio::select! {
            biased;
            read = stdout.read_to_end(&mut output) => drop(read.map_err(|error| format!("its output cannot be read: {error}"))?),
            () = outlived => {}
        }
        if output.len() > MAX_OUTPUT_BYTES {
            return Err(format!("it wrote more than the limit of {} MiB, and was stopped", MAX_OUTPUT_BYTES >> 20));
        }
        watch.exit(ONCE_ENDED).await;
        Ok(())
    };
    tokio::select! {
        outcome = writing => outcome,
        outcome = working => outcome,
    }?;
    process.stderr.wait_for_end(STDERR_TIMEOUT).await;
    Ok(Finished {
        status: watch.status().ok_or("how it ended is not known")?,
        output: encoding_rs::UTF_8.decode(&output).0.into_owned(),
        errors: process.stderr.last_lines().join("\n"),
    })
}
