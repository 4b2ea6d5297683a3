//! Finding a server's program, and starting it with no more of our environment than it needs.

use std::ffi::{OsStr, OsString};
use std::process::Stdio;

use crewcore::base::text::too_many_files;
use crewcore::plan::server::Process;
use process_wrap::tokio::{ChildWrapper, CommandWrap};

/// What a program needs to start, find its packages and reach the network. No API key is among them.
#[rustfmt::skip]
const BASE_VARIABLES: &[&str] = &[
    "HOME", "LANG", "LANGUAGE", "LOGNAME", "PATH", "SHELL", "TEMP", "TERM", "TMP", "TMPDIR", "TZ", "USER",
    "ALL_PROXY", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY",
    "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "SSL_CERT_DIR", "SSL_CERT_FILE",
    "NPM_CONFIG_CACHE", "NPM_CONFIG_REGISTRY", "PIP_INDEX_URL", "UV_CACHE_DIR", "UV_DEFAULT_INDEX", "UV_INDEX_URL",
    "APPDATA", "COMSPEC", "HOMEDRIVE", "HOMEPATH", "LOCALAPPDATA", "PATHEXT", "PROCESSOR_ARCHITECTURE", "PROGRAMDATA",
    "PROGRAMFILES", "SYSTEMDRIVE", "SYSTEMROOT", "USERNAME", "USERPROFILE", "WINDIR",
];
const BASE_PREFIXES: &[&str] = &["LC_", "XDG_"];

pub(super) fn spawn(target: &Process) -> Result<Box<dyn ChildWrapper>, String> {
    let Process { command, cwd, .. } = target;
    if !cwd.is_dir() {
        return Err(format!("its folder {} does not exist; check `cwd`", cwd.display()));
    }
    let search_path = target.env.get("PATH").map(OsString::from).or_else(|| std::env::var_os("PATH"));
    // On Windows this is what finds `npx.cmd` for `npx`.
    let program = which::which_in(command, search_path, cwd).map_err(|_| not_found(target))?;
    let mut wrapped = CommandWrap::with_new(program, |child| {
        child.args(&target.args).current_dir(cwd);
        if !target.inherit_env {
            child.env_clear().envs(std::env::vars_os().filter(|(name, _)| is_basic(name)));
        }
        child.envs(&target.env).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    });
    #[cfg(unix)]
    wrapped.wrap(process_wrap::tokio::ProcessGroup::leader());
    #[cfg(windows)]
    wrapped.wrap(process_wrap::tokio::KillOnDrop).wrap(process_wrap::tokio::JobObject);
    wrapped.spawn().map_err(|error| {
        let fix = too_many_files(&error).or(bad_first_line(&error)).unwrap_or("run it by hand");
        format!("`{command}` cannot be started: {error}; {fix}")
    })
}

/// The program has been found by then, so what is missing is its interpreter.
fn bad_first_line(error: &std::io::Error) -> Option<&'static str> {
    const NOT_EXECUTABLE_FORMAT: i32 = 8;
    let is_the_cause =
        error.kind() == std::io::ErrorKind::NotFound || error.raw_os_error() == Some(NOT_EXECUTABLE_FORMAT);
    (cfg!(unix) && is_the_cause).then_some("start a script with a line such as #!/bin/sh, and save it without CRLF")
}

fn is_basic(name: &OsStr) -> bool {
    let name = name.to_string_lossy().to_uppercase();
    BASE_VARIABLES.contains(&name.as_str()) || BASE_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

fn not_found(Process { command, cwd, .. }: &Process) -> String {
    match command.split_once(' ') {
        _ if cwd.join(command).is_file() => {
            format!(
                "`{command}` is not a program; name its interpreter in `command`, or make it executable and write its path"
            )
        }
        Some((program, _)) => format!(
            "the command `{program} …` was not found; give each argument apart from the program, under `args` for an MCP server"
        ),
        None => format!("the command `{command}` was not found; install it, or write its full path"),
    }
}
