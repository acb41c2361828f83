//! `tagmill runs` and `tagmill status`

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, future};
use serde_json::{Value, json};
use tagmill_flow::{StageProgress, queue};
use tagmill_schema::stage;

use crate::runs::{Phase, RunState, jobs, progress, summary};
use crate::session::Session;
use crate::text::{count, print, print_json, print_table, printable, say, span};

/// List runs, newest first
#[derive(clap::Args)]
pub struct Runs {
    /// Only this job's
    #[arg(long, value_name = "NAME")]
    job: Option<String>,
    /// How many to list
    #[arg(long, value_name = "N", default_value_t = 50)]
    limit: usize,
    /// Print one JSON line per run
    #[arg(long)]
    json: bool,
}

/// Show how far a run is, stage by stage
#[derive(clap::Args)]
pub struct Status {
    /// A run's id or a job's name [default: the latest run]
    run: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Runs {
    pub async fn run(self, session: Session) -> Result<ExitCode> {
        let of_job =
            |run: &RunState| future::ready(self.job.as_ref().is_none_or(|name| *name == run.job.name));
        let mut runs: Vec<_> =
            jobs::all_runs(&session.store).await?.try_filter(of_job).take(self.limit).try_collect().await?;
        runs.sort_by_key(|run| std::cmp::Reverse(run.started));
        let row = |run: &RunState| {
            let tagged = if run.annotation.is_some() { count(run.counts.tagged) } else { "-".into() };
            [
                run.id.clone(),
                run.job.name.clone(),
                run.condition().into(),
                tagged,
                count(run.counts.failed),
                span(duration(run)),
            ]
        };
        if self.json {
            runs.iter().try_for_each(|run| print_json(&describe(run)))?;
        } else if runs.is_empty() {
            say(format_args!("There are no runs in {}.", session.store.address()));
        } else {
            print_table(["RUN", "JOB", "STATE", "TAGGED", "FAILED", "TOOK"], runs.iter().map(row))?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

impl Status {
    pub async fn run(self, session: Session) -> Result<ExitCode> {
        let run = jobs::latest(&session.store, self.run.as_deref()).await?;
        let stages = stages(&session, &run).await?;
        if self.json {
            let mut described = describe(&run);
            described["stages"] = stages.iter().map(|stage| stage_json(&run, stage)).collect();
            print_json(&described)?;
            return Ok(ExitCode::SUCCESS);
        }

        print(format_args!(
            "Run {} of {}: {}, after {}",
            run.id,
            printable(&run.job.name),
            run.condition(),
            span(duration(&run))
        ))?;
        if let Some(annotation) = &run.annotation {
            print(printable(&format!(
                "From {} to {}, with {}",
                annotation.source, annotation.output.destination, annotation.model_name
            )))?;
            print(summary::counts_line(&run))?;
        }
        match &run.phase {
            Phase::Running if run.is_live() => {
                print(format_args!("{} {}", run.activity.label, progress::details(&run)))?
            }
            Phase::Running | Phase::Interrupted => {
                print("Its driver is gone: run the same command again to resume")?
            }
            Phase::Stopped(cause) => print(format_args!("Error: {}", printable(cause)))?,
            _ => {}
        }
        print("")?;
        let row = |stage: &StageProgress| {
            let [done, reused, waiting, failed] =
                [stage.done, stage.reused, stage.waiting, stage.failed].map(count);
            let left = time_left(&run, stage).map_or("-".into(), span);
            let workers = match stage.workers {
                Some(0) => "no worker".into(),
                Some(workers) if stage.unsupported > 0 => format!("{workers}; some of another version"),
                Some(workers) => workers.to_string(),
                None => "-".into(),
            };
            [
                stage.stage.clone(),
                done,
                reused,
                waiting,
                failed,
                format!("{:.2}", rate(&run, stage)),
                left,
                workers,
            ]
        };
        print_table(
            ["STAGE", "DONE", "REUSED", "WAITING", "FAILED", "TASKS/S", "LEFT", "WORKERS"],
            stages.iter().map(row),
        )?;
        Ok(ExitCode::SUCCESS)
    }
}

/// Every stage in order. The broker knows of workers better than the run's last word does.
async fn stages(session: &Session, run: &RunState) -> Result<Vec<StageProgress>> {
    let mut broker = queue::broker(&session.settings)?;
    let mut stages = Vec::new();
    for name in stage::ALL {
        let recorded = run.stages.iter().find(|stage| stage.stage == name).cloned();
        let mut stage = recorded.unwrap_or(StageProgress { stage: name.into(), ..Default::default() });
        stage.workers.take_if(|_| !run.is_live());
        if let Some(queue) = &broker {
            match queue.depth(name).await {
                Ok(depth) => stage.workers = Some(depth.workers),
                Err(error) => {
                    tracing::warn!("{error}");
                    broker = None;
                }
            }
        }
        stages.push(stage);
    }
    Ok(stages)
}

fn duration(run: &RunState) -> Duration {
    run.seen.since(run.resumed)
}

fn rate(run: &RunState, stage: &StageProgress) -> f64 {
    stage.done as f64 / duration(run).as_secs_f64().max(0.001)
}

/// Tasks are made a few pages at a time, so those waiting may be only a part of what is left.
fn time_left(run: &RunState, stage: &StageProgress) -> Option<Duration> {
    let own = Duration::try_from_secs_f64(stage.waiting as f64 / rate(run, stage)).ok();
    own.max(run.activity.time_left())
        .filter(|_| run.is_live() && stage.waiting > 0 && stage.workers != Some(0))
}

fn stage_json(run: &RunState, stage: &StageProgress) -> Value {
    let mut described = json!(stage);
    described["tasks_per_second"] = rate(run, stage).into();
    described["seconds_left"] = time_left(run, stage).map(|left| left.as_secs()).into();
    described
}

fn describe(run: &RunState) -> Value {
    let (counts, annotation) = (&run.counts, run.annotation.as_ref());
    let activity = run.is_live().then(|| {
        let seconds_left = run.activity.time_left().map(|left| left.as_secs());
        let crate::runs::Activity { label, done, total, per_second } = &run.activity;
        json!({ "step": label, "done": done, "total": total, "per_second": per_second, "seconds_left": seconds_left })
    });
    json!({
        "run": run.id,
        "job": run.job.name,
        "state": run.condition(),
        "error": if let Phase::Stopped(cause) = &run.phase { Some(cause) } else { None },
        "started": run.started.to_string(),
        "seconds": duration(run).as_secs_f64(),
        "source": annotation.map(|annotation| annotation.source.to_string()),
        "model": annotation.map(|annotation| &annotation.model_name),
        "output": annotation.map(|annotation| annotation.output.destination.to_string()),
        "tagged": counts.tagged,
        "reused": counts.reused(),
        "decoded": counts.decoded,
        "failed": counts.failed,
        "skipped": counts.skipped,
        "deleted": counts.deleted,
        "progress": activity,
    })
}
