//! What a run says when it ends, and its exit code.

use std::process::ExitCode;

use anyhow::Result;
use tagmill_corpus::source::Skipped;
use tagmill_flow::Store;
use tagmill_flow::clock::Moment;

use super::RunState;
use crate::results;
use crate::text::{count, counted, printable, say, span};

const NAMED_FAILURES: usize = 5;
const SOME_IMAGES_FAILED: u8 = 3;

pub fn counts_line(state: &RunState) -> String {
    let counts = &state.counts;
    let mut line = format!(
        "{} tagged ({} reused), {} failed, {} skipped as non-images",
        count(counts.tagged),
        count(counts.reused()),
        count(counts.failed),
        count(counts.skipped.total())
    );
    let Skipped { raw, video, other } = counts.skipped;
    if raw + video > 0 {
        line += &format!(" ({} camera RAW, {} video, {} other)", count(raw), count(video), count(other));
    }
    if counts.deleted > 0 {
        line += &format!(", {} deleted since the last run", count(counts.deleted));
    }
    line
}

/// The closing summary of `annotate` and `replay`.
pub async fn say_ending(store: &Store, state: &RunState, written: Option<String>) -> Result<ExitCode> {
    say(format_args!(
        "Run {}: {}, in {}.",
        state.id,
        counts_line(state),
        span(Moment::now().since(state.resumed))
    ));
    written.into_iter().for_each(say);
    let code = say_failures(store, state).await?;
    let tolerated = state.annotation.as_ref().is_some_and(|annotation| annotation.max_failed.is_some());
    Ok(if tolerated { ExitCode::SUCCESS } else { code })
}

/// [`say_failures`] for a run over labels, `missing` of whose images were not found and were named at its start.
pub async fn say_unread(store: &Store, state: &RunState, missing: usize) -> Result<ExitCode> {
    let code = say_failures(store, state).await?;
    if missing == 0 {
        return Ok(code);
    }
    say(format_args!("Left out as missing: {}.", counted(missing as u64, "labelled image")));
    Ok(ExitCode::from(SOME_IMAGES_FAILED))
}

/// Names the first failures, and the commands that deal with them. Returns the exit code that they call for.
pub async fn say_failures(store: &Store, state: &RunState) -> Result<ExitCode> {
    if state.counts.failed == 0 {
        return Ok(ExitCode::SUCCESS);
    }
    let mut failures = results::failures(store, state.results).await?.cursor(store);
    say(format_args!("{} failed:", counted(state.counts.failed, "image")));
    for _ in 0..NAMED_FAILURES {
        let Some(row) = failures.next().await? else { break };
        let cause = row.problem().map_or("", |problem| &problem.cause);
        say(format_args!("  {}: {}", printable(&row.entry.name.to_text()), printable(cause)));
    }
    say(format_args!("List them all with: tagmill failed {}", state.id));
    if state.annotation.is_some() && state.counts.unreached > 0 {
        say(format_args!("Try them again with: tagmill replay {}", state.id));
    }
    Ok(ExitCode::from(SOME_IMAGES_FAILED))
}
