//! One delivery: skip it if done, compute, write, report, then acknowledge.

use std::sync::Arc;

use tracing::Instrument;

use super::attempt::Claim;
use super::{Handler, Host, Worker};
use crate::attempts::{Attempts, Ending, Standing};
use crate::clock::Backoff;
use crate::queue::{Delivery, News, Report, Ticket, Verdict};
use crate::task::{Spec, output_of};
use crate::{Error, Result, Stage, faults, keys, metrics};

#[derive(Clone, Copy)]
enum Outcome {
    Done,
    Skipped,
    Retried,
    Failed,
    Unsupported,
    Unknown,
}

pub(super) async fn settle(host: Arc<Host>, worker: Arc<Worker>, delivery: Delivery) {
    let (stage, Delivery { ticket, settle }) = (worker.stage, delivery);
    let span =
        tracing::error_span!("task", stage, kind = ticket.kind, run = ticket.run, task = ticket.task.short());
    let handle = async {
        let handler = worker.handlers.get(&(ticket.kind.clone(), ticket.version));
        let outcome = match handler.filter(|_| !faults::armed(|| "other-version".into())) {
            Some(handler) => work(&host, stage, &ticket, handler).await,
            None => Ok(Outcome::Unsupported),
        };
        let outcome = match outcome {
            Ok(outcome) => outcome,
            Err(Error::Newer(_)) => Outcome::Unsupported,
            Err(Error::Damaged { .. }) => Outcome::Unknown,
            Err(error) => {
                tracing::warn!("{error}");
                host.draining.run_until_cancelled(tokio::time::sleep(host.limits.retry_delay)).await;
                Outcome::Retried
            }
        };
        let (label, news, verdict) = match outcome {
            Outcome::Done => ("done", Some(News::Settled), Verdict::Acknowledge),
            Outcome::Skipped => ("skipped", Some(News::Settled), Verdict::Acknowledge),
            Outcome::Retried => ("retried", None, Verdict::Requeue),
            Outcome::Failed => ("failed", Some(News::Settled), Verdict::DeadLetter),
            Outcome::Unsupported => ("unsupported", Some(News::Unsupported), Verdict::Acknowledge),
            Outcome::Unknown => ("skipped", Some(News::Unknown), Verdict::Acknowledge),
        };
        metrics::TASKS.with_label_values(&[stage, label]).inc();
        metrics::DEAD_LETTERS.with_label_values(&[stage]).inc_by((verdict == Verdict::DeadLetter).into());
        tracing::info!(outcome = label, "finished");

        faults::stall(|| "before-report".into()).await;
        if let Some(news) = news
            && let Err(error) = host.queue.report(&ticket.inbox, Report { task: ticket.task, news }).await
        {
            tracing::warn!("{error}; the driver will find the result in the store");
        }
        faults::stall(|| "before-acknowledgement".into()).await;
        settle(verdict).await;
    };
    handle.instrument(span).await;
}

async fn work(host: &Host, stage: Stage, ticket: &Ticket, handler: &Handler) -> Result<Outcome> {
    let (task, output) = (ticket.task, keys::object(output_of(ticket.task)));
    let Some(spec) = host.store.load::<Spec>(&keys::task(task)).await? else { return Ok(Outcome::Unknown) };
    let log = Attempts::log(&host.store, task);
    let mut polls = Backoff::new(host.limits.lease / 100, host.limits.heartbeat() / 2);
    loop {
        let (last_number, attempts) = log.head().await?;
        // Checked second: a finished attempt has no ending, and would pass for a crash once its lease ran out.
        if host.store.exists(&output).await? {
            return Ok(Outcome::Skipped);
        }
        let attempts = attempts.unwrap_or_default();
        let (alone, last) = match attempts.standing(stage, task, spec.role, &host.limits) {
            Standing::Failed(_) => return Ok(Outcome::Failed),
            _ if host.draining.is_cancelled() => return Ok(Outcome::Retried),
            Standing::Busy => {
                host.draining.run_until_cancelled(polls.wait()).await;
                continue;
            }
            Standing::Open { alone, last } => (alone, last),
        };
        let _floor = if alone {
            (Some(host.floor.write().await), None)
        } else {
            (None, Some(host.floor.read().await))
        };
        metrics::RETRIES.with_label_values(&[stage]).inc_by((!attempts.0.is_empty()).into());
        let Some(claim) = Claim::stake(host, &log, last_number, attempts).await? else { continue };

        let (ending, outcome) = match claim.run(stage, &spec, handler, &output, last).await {
            Ok(()) => return Ok(Outcome::Done),
            Err(None) => (Ending::Released, Outcome::Unsupported),
            Err(Some(ending)) => (ending, Outcome::Retried),
        };
        if ending != Ending::Released {
            tracing::info!(?ending, "the attempt failed");
        }
        let standing =
            claim.end(ending).await.map(|attempts| attempts.standing(stage, task, spec.role, &host.limits));
        return Ok(if matches!(standing, Some(Standing::Failed(_))) { Outcome::Failed } else { outcome });
    }
}
