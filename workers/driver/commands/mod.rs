//! The command line: one file for each command, or family of them.

mod annotate;
mod cancel;
mod doctor;
mod evaluate;
mod export;
mod failed;
mod gc;
mod label_options;
mod model;
mod replay;
mod search_options;
mod similar;
mod status;
mod train;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{CommandFactory, Parser, Subcommand};
use tagmill_flow::{Overrides, Settings};

use crate::session::Session;

/// Gives words to large image collections
#[derive(Parser)]
#[command(
    name = "tagmill",
    version,
    after_help = "Exit codes: 0 done, 1 could not finish, 2 wrong usage, 3 finished but some images failed."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub settings: Overrides,
}

#[derive(Subcommand)]
pub enum Command {
    Annotate(annotate::Annotate),
    Train(train::Train),
    Evaluate(evaluate::Evaluate),
    Similar(similar::Similar),
    Export(export::Export),
    Runs(status::Runs),
    Status(status::Status),
    Failed(failed::Failed),
    Replay(replay::Replay),
    Cancel(cancel::Cancel),
    #[command(subcommand)]
    Model(model::ModelCommand),
    Gc(gc::Gc),
    Doctor(doctor::Doctor),
    /// Print a shell's completion script
    Completions {
        shell: clap_complete::Shell,
    },
    /// Write a manual page for each command
    Man {
        /// Where to write them, such as ~/.local/share/man/man1
        folder: PathBuf,
    },
}

impl Command {
    pub async fn run(self, settings: Settings) -> Result<ExitCode> {
        let session = Session::open(settings.clone());
        match self {
            Self::Annotate(command) => command.run(session.await?).await,
            Self::Train(command) => command.run(session.await?).await,
            Self::Evaluate(command) => command.run(session.await?).await,
            Self::Similar(command) => command.run(session.await?).await,
            Self::Export(command) => command.run(session.await?).await,
            Self::Runs(command) => command.run(session.await?).await,
            Self::Status(command) => command.run(session.await?).await,
            Self::Failed(command) => command.run(session.await?).await,
            Self::Replay(command) => command.run(session.await?).await,
            Self::Cancel(command) => command.run(session.await?).await,
            Self::Model(command) => command.run(session.await?).await,
            Self::Gc(command) => command.run(session.await?).await,
            Self::Doctor(command) => command.run(settings).await,
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "tagmill", &mut script);
                crate::text::print(String::from_utf8(script)?)?;
                Ok(ExitCode::SUCCESS)
            }
            Self::Man { folder } => {
                std::fs::create_dir_all(&folder)
                    .and_then(|()| clap_mangen::generate_to(Cli::command(), &folder))
                    .with_context(|| format!("cannot write to {}", folder.display()))?;
                Ok(ExitCode::SUCCESS)
            }
        }
    }
}
