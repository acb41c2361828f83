//! `tagmill cancel`

use std::process::ExitCode;

use anyhow::{Context, Result};
use serde_json::json;

use crate::runs::{Phase, RunState, jobs};
use crate::session::Session;
use crate::text::{print_json, say};

/// Stop a run. Tasks already queued still finish, since other runs may share them
#[derive(clap::Args)]
pub struct Cancel {
    /// A run's id or a job's name
    run: String,
    /// Print the outcome as JSON
    #[arg(long)]
    json: bool,
}

impl Cancel {
    pub async fn run(self, session: Session) -> Result<ExitCode> {
        let mut runs = jobs::candidates(&session.store, Some(&self.run), |_| true).await?;
        let latest = runs[0].clone();
        runs.retain(|run| run.phase == Phase::Running);
        let run = jobs::only(runs)?.unwrap_or(latest);
        let cancel = |stored: Option<RunState>| {
            let cancellable =
                stored.filter(|stored| matches!(stored.phase, Phase::Running | Phase::Cancelled));
            cancellable.map(|stored| RunState { phase: Phase::Cancelled, ..stored })
        };
        let cancelled = RunState::log(&session.store, &run.id).update(cancel).await?;
        cancelled.with_context(|| format!("run {} has already ended", run.id))?;
        if self.json {
            print_json(&json!({ "run": run.id, "job": run.job.name, "state": "cancelled" }))?;
        }
        say(format_args!(
            "Cancelled run {}. Its driver stops within a few seconds, and keeps what is finished.",
            run.id
        ));
        Ok(ExitCode::SUCCESS)
    }
}
