//! `tagmill export`

use std::process::ExitCode;

use anyhow::{Context, Result, anyhow};

use crate::output::OutputArgs;
use crate::runs::{Phase, RunState, jobs};
use crate::session::Session;
use crate::text::say;

/// Write a run's tags in another format, with no recomputation
#[derive(clap::Args)]
pub struct Export {
    /// A run's id or a job's name [default: the latest run that tagged images]
    run: Option<String>,
    #[command(flatten)]
    output: OutputArgs,
    /// Take tagmill's tags out of the run's sidecars, with --format xmp or txt
    #[arg(long)]
    remove: bool,
}

impl Export {
    pub async fn run(self, session: Session) -> Result<ExitCode> {
        let has_tags = |run: &RunState| run.annotation.is_some() && run.phase == Phase::Finished;
        let runs = jobs::candidates(&session.store, self.run.as_deref(), has_tags).await?;
        let run = runs[0].clone();
        let annotation =
            run.annotation.as_ref().with_context(|| format!("run {} tagged no images", run.id))?;
        let mut output = self.output.resolve(&annotation.source)?;
        output.remove = self.remove;
        if output.destination.format().is_sidecars() {
            jobs::only(runs)?;
        }
        output.check(&session).await?;
        let written = output
            .write(&session, &run)
            .await?
            .map_err(|superseded| anyhow!("{superseded}; add --force to replace it"))?;
        written.into_iter().for_each(|line| say(format_args!("Run {}. {line}", run.id)));
        Ok(ExitCode::SUCCESS)
    }
}
