//! The `crew` command: arguments and rendering. The work is crewkit's.

mod arguments;
mod commands;
mod event_file;
mod exit;
mod interrupt;
mod screen;
mod spans;

use std::process::ExitCode;

use clap::Parser;
use crewcore::base::panics::CONTAINED_THREAD;
use tokio::runtime::Builder;

use arguments::{Arguments, Command, McpCommand};
use exit::Exit;

/// With thousands of runs in flight, glibc's allocator takes a quarter of the time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    raise_open_file_limit();
    silence_contained_panics();
    let spans = spans::start();
    // A server has work for every core. Anything else starts sooner, and is smaller, on one thread.
    let mut runtime = match &arguments.command {
        Command::Serve(serve) if serve.listening.http.is_some() => Builder::new_multi_thread(),
        _ => Builder::new_current_thread(),
    };
    let exit = match runtime.enable_all().build() {
        Ok(runtime) => {
            let exit = runtime.block_on(dispatch(arguments.command));
            // A name lookup that hangs must not hold up the exit.
            runtime.shutdown_background();
            exit
        }
        Err(error) => screen::fail(Exit::Failed, format!("cannot start: {error}")),
    };
    spans.finish();
    ExitCode::from(exit as u8)
}

fn silence_contained_panics() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if std::thread::current().name() != Some(CONTAINED_THREAD) {
            report(panic);
        }
    }));
}

/// Each run of a batch or a server holds pipes and sockets, and the usual soft limit of 1,024 is soon reached.
fn raise_open_file_limit() {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

        // Servers inherit the limit, and some programs try every number below it when they start.
        const WANTED: u64 = 65_536;
        let limit = getrlimit(Resource::Nofile);
        let raised = limit.maximum.map_or(WANTED, |maximum| maximum.min(WANTED));
        if limit.current.is_some_and(|current| current < raised) {
            let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(raised), ..limit });
        }
    }
}

async fn dispatch(command: Command) -> Exit {
    let outcome = match command {
        Command::Worker(_) => commands::temporal::dispatch(command).await,
        _ if command.is_on_temporal() => commands::temporal::dispatch(command).await,
        Command::Run(run) if run.each.is_some() => commands::batch::batch(run).await,
        Command::Run(run) => commands::run::run(run).await,
        Command::Resume(resume) => commands::resume::resume(resume).await,
        Command::Runs(runs) => commands::runs::list(runs).await,
        Command::Show(show) => commands::show::show(show).await,
        Command::Prune(prune) => commands::runs::prune(prune).await,
        Command::Replay(replay) => commands::run::replay(replay).await,
        Command::Eval(eval) => commands::eval::eval(eval).await,
        Command::Check(check) => commands::check::check(&check),
        Command::New(new) => commands::new::new(&new),
        Command::Serve(serve) => commands::serve::crew(serve).await,
        Command::Chat(chat) => commands::chat::chat(chat).await,
        Command::Knowledge(knowledge) => interrupt::or(commands::knowledge::knowledge(&knowledge)).await,
        Command::Memory(memory) => interrupt::or(commands::memory::memory(&memory)).await,
        Command::Completions { shell } => commands::completions::completions(shell),
        Command::Schema { file } => commands::schema::schema(file),
        Command::Mcp(McpCommand::List { dir, json }) => interrupt::or(commands::mcp_list::list(&dir, json)).await,
        Command::Mcp(McpCommand::Call(call)) => interrupt::or(commands::mcp_call::call(&call)).await,
        Command::Mcp(McpCommand::Lock { dir }) => interrupt::or(commands::mcp_lock::lock(&dir)).await,
        Command::Mcp(McpCommand::Login { account, no_browser }) => {
            interrupt::or(commands::mcp_login::login(&account, no_browser)).await
        }
        Command::Mcp(McpCommand::Logout(account)) => interrupt::or(commands::mcp_login::logout(&account)).await,
        Command::Mcp(McpCommand::Serve(serve)) => commands::mcp_serve::tools(serve).await,
    };
    outcome.unwrap_or_else(|stop| stop.report())
}
