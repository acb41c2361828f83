//! The driver: commands, plans and ledgers. It keeps nothing that it cannot rebuild from the store.

mod annotation;
mod bundle;
mod commands;
mod encoders;
mod extraction;
mod hub;
mod learning;
mod ledger;
mod models;
mod output;
mod results;
mod runs;
mod session;
mod table;
mod tagged;
mod text;
pub mod workers;

use std::io::ErrorKind;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use clap::Parser;
use tagmill_corpus::export;
use tagmill_flow::Settings;
use tagmill_flow::service::{self, Signal};

use crate::commands::Cli;
use crate::runs::Interrupted;

/// An error in how the command was called.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Usage(String);

pub fn main() -> ExitCode {
    run(Cli::parse()).unwrap_or_else(|error| {
        if error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS;
        }
        let message = format!("{error:#}");
        let lines: Vec<_> = message.split('\n').map(text::printable).collect();
        text::say(format_args!("error: {}", lines.join("\n")));
        ExitCode::from(match error.downcast_ref() {
            Some(Interrupted(Signal::Interrupt)) => 130,
            Some(Interrupted(Signal::Terminate)) => 143,
            None if error.is::<Usage>() || matches!(error.downcast_ref(), Some(export::Error::Usage(_))) => 2,
            None => 1,
        })
    })
}

fn run(cli: Cli) -> Result<ExitCode> {
    let usage = |error: tagmill_flow::Error| Usage(error.to_string());
    let settings = Settings::load(&cli.settings).map_err(usage)?;
    let runtime = service::start_runtime(&settings, false).map_err(usage)?;
    let outcome = runtime.block_on(Box::pin(cli.command.run(settings)));
    // A stalled read must not keep the process.
    runtime.shutdown_timeout(Duration::from_millis(200));
    outcome
}
