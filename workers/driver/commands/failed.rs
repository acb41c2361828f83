//! `tagmill failed`

use std::collections::BTreeMap;
use std::process::ExitCode;

use anyhow::Result;
use serde_json::json;

use crate::results::{self, Problem, Row};
use crate::runs::{Phase, jobs};
use crate::session::Session;
use crate::table::Cursor;
use crate::text::{count, counted, print, print_json, print_table, printable, say};

/// Past this many names under one cause, a list says no more than a count does.
const NAMES_PER_CAUSE: usize = 200;

/// List what failed in a run, and why
#[derive(clap::Args)]
pub struct Failed {
    /// A run's id or a job's name [default: the latest run]
    run: Option<String>,
    /// What to list [default: cause, or image with --json]
    #[arg(long, value_enum)]
    by: Option<Grouping>,
    /// Print one JSON line for each
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Grouping {
    Cause,
    Batch,
    Image,
}

struct Group {
    problem: Problem,
    images: u64,
    /// The first few, each with its attempts.
    names: Vec<(String, u32)>,
}

impl Failed {
    pub async fn run(self, session: Session) -> Result<ExitCode> {
        let run = jobs::latest(&session.store, self.run.as_deref()).await?;
        let failures = results::failures(&session.store, run.results).await?;
        match &run.phase {
            Phase::Finished if failures.rows() == 0 => say(format_args!("Nothing failed in run {}.", run.id)),
            Phase::Finished => {}
            Phase::Stopped(cause) => say(format_args!("Run {} failed: {}", run.id, printable(cause))),
            _ => say(format_args!(
                "Run {} is {}; its failed images are listed once it ends.",
                run.id,
                run.condition()
            )),
        }
        let rows = failures.cursor(&session.store);
        match self.by.unwrap_or(if self.json { Grouping::Image } else { Grouping::Cause }) {
            Grouping::Image => self.list_images(rows).await?,
            Grouping::Batch => self.list_batches(&groups(rows, Grouping::Batch).await?)?,
            Grouping::Cause => self.list_causes(&groups(rows, Grouping::Cause).await?)?,
        }
        Ok(ExitCode::SUCCESS)
    }

    async fn list_images(&self, mut rows: Cursor<Row>) -> Result<()> {
        while let Some(row) = rows.next().await? {
            let Some(Problem { cause, stage, batch, attempts, lasting }) = row.problem() else { continue };
            let (name, batch) = (row.entry.name.to_text(), batch.short());
            if self.json {
                let line = json!({ "file_name": name, "error": cause, "stage": stage, "batch": batch, "attempts": attempts, "retried_next_run": !lasting });
                print_json(&line)?;
            } else {
                let attempts = counted((*attempts).into(), "attempt");
                print(printable(&format!("{name}: {cause} ({stage} batch {batch}, {attempts})")))?;
            }
        }
        Ok(())
    }

    fn list_batches(&self, groups: &[Group]) -> std::io::Result<()> {
        if self.json {
            return groups.iter().try_for_each(|Group { problem, images, .. }| {
                let Problem { cause, stage, batch, attempts, .. } = problem;
                print_json(&json!({ "batch": batch.short(), "stage": stage, "images": images, "attempts": attempts, "error": cause }))
            });
        }
        let row = |Group { problem, images, .. }: &Group| {
            [
                problem.batch.short(),
                problem.stage.clone(),
                count(*images),
                problem.attempts.to_string(),
                problem.cause.clone(),
            ]
        };
        if groups.is_empty() {
            Ok(())
        } else {
            print_table(["BATCH", "STAGE", "IMAGES", "ATTEMPTS", "CAUSE"], groups.iter().map(row))
        }
    }

    fn list_causes(&self, groups: &[Group]) -> std::io::Result<()> {
        for Group { problem, images, names } in groups {
            if self.json {
                print_json(&json!({ "error": problem.cause, "stage": problem.stage, "images": images }))?;
                continue;
            }
            print(format_args!(
                "{} at {}: {}",
                counted(*images, "image"),
                problem.stage,
                printable(&problem.cause)
            ))?;
            for (name, attempts) in names {
                let attempts = if *attempts > 1 { format!(" ({attempts} attempts)") } else { String::new() };
                print(format_args!("  {}{attempts}", printable(name)))?;
            }
            if *images > names.len() as u64 {
                print(format_args!(
                    "  and {} more, which --by image lists",
                    count(images - names.len() as u64)
                ))?;
            }
        }
        Ok(())
    }
}

/// Largest first.
async fn groups(mut rows: Cursor<Row>, by: Grouping) -> Result<Vec<Group>> {
    let mut groups = BTreeMap::new();
    while let Some(row) = rows.next().await? {
        let Some(problem) = row.problem() else { continue };
        let key =
            (problem.stage.clone(), (by == Grouping::Batch).then_some(problem.batch), problem.cause.clone());
        let group = groups.entry(key).or_insert_with(|| Group {
            problem: problem.clone(),
            images: 0,
            names: Vec::new(),
        });
        group.images += 1;
        if by == Grouping::Cause && group.names.len() < NAMES_PER_CAUSE {
            group.names.push((row.entry.name.to_text().into_owned(), problem.attempts));
        }
    }
    let mut groups: Vec<Group> = groups.into_values().collect();
    groups.sort_by_key(|group| std::cmp::Reverse(group.images));
    Ok(groups)
}
