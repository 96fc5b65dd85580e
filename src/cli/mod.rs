//! The command line. Results go to stdout, and everything else to stderr.

mod manifests;
mod run;

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::controller::Signals;

/// A horizontal autoscaler for Kubernetes: the HPA's decisions, sooner, and explained.
#[derive(Parser)]
#[command(name = "trimtab", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Run(Box<run::Run>),
    Manifests(manifests::Manifests),
}

/// Runs the `trimtab` command with this process's arguments.
pub fn main() -> ExitCode {
    match execute() {
        Ok(()) => ExitCode::SUCCESS,
        Err(message) => {
            let _ = writeln!(std::io::stderr(), "error: {message}");
            ExitCode::FAILURE
        }
    }
}

fn execute() -> Result<(), String> {
    // One thread: the work is light, and handing it between threads would cost more than doing it.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|error| format!("cannot start: {error}"))?;
    let outcome = runtime.block_on(async {
        // Before even the arguments are parsed, so that a signal at the very start still ends in a clean exit.
        let early = std::env::args_os().nth(1).is_some_and(|command| command == "run").then(Signals::catch);
        choose_cryptography();
        match Cli::parse().command {
            Command::Run(run) => {
                let signals = early.unwrap_or_else(Signals::catch);
                run.execute(signals.map_err(|error| format!("cannot catch signals: {error}"))?).await
            }
            Command::Manifests(manifests) => manifests.execute(),
        }
    });
    // A name lookup that hangs must not delay the exit.
    runtime.shutdown_background();
    outcome
}

#[expect(deprecated, reason = "kube is built on ring, and a second provider would only add size")]
fn choose_cryptography() {
    let _ = rustls::crypto::ring::default_provider().install_default();
}

/// A reader that has gone, as `head` does, is no error.
fn print(text: &str) -> Result<(), String> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(format!("cannot write to stdout: {error}")),
        _ => Ok(()),
    }
}

fn namespace(text: &str) -> Result<String, String> {
    let name = text.trim();
    let is_plain = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    let is_valid = (1..=63).contains(&name.len()) && name.bytes().all(is_plain) && name.trim_matches('-') == name;
    is_valid.then(|| name.to_owned()).ok_or_else(|| "a namespace is named with a-z, 0-9 and inner dashes".into())
}
