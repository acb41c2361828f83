//! One attempt at a task: its lease, its deadline, and the record of how it ended.

use std::any::Any;
use std::convert::Infallible;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures::FutureExt;
use tokio::time::{Instant, sleep};

use super::{Context, Handler, Host};
use crate::attempts::{Attempt, Attempts, Ending};
use crate::clock::{Backoff, Moment};
use crate::task::Spec;
use crate::{Error, Log, Result, Stage, faults, metrics};

pub(super) struct Claim<'a> {
    host: &'a Host,
    log: &'a Log<Attempts>,
    token: u64,
}

impl<'a> Claim<'a> {
    /// `None` if another worker claimed the task first.
    pub async fn stake(
        host: &'a Host,
        log: &'a Log<Attempts>,
        last_number: u64,
        mut attempts: Attempts,
    ) -> Result<Option<Self>> {
        let token = fastrand::u64(..);
        attempts.0.push(Attempt { token, seen: Moment::now(), ending: None });
        Ok(log.append(last_number, &attempts).await?.then_some(Self { host, log, token }))
    }

    /// Computes the task and writes its object. `Err(None)` means that an input is too new to read.
    pub async fn run(
        &self,
        stage: Stage,
        spec: &Spec,
        handler: &Handler,
        output: &str,
        last_attempt: bool,
    ) -> Result<(), Option<Ending>> {
        let Host { store, limits, .. } = self.host;
        let computations = Arc::new(());
        let computing = Arc::downgrade(&computations);
        let context = Context { store: store.clone(), limits: *limits, last_attempt, computations };
        let compute_and_write = async {
            let bytes = handler(context, &spec.body).await?;
            faults::stall(|| "before-write".into()).await;
            store.create(output, bytes).await
        };

        let (started, running) = (Instant::now(), metrics::RUNNING.with_label_values(&[stage]));
        running.inc();
        let finished = tokio::select! {
            biased;
            () = self.host.abandoning.cancelled() => Err(Some(Ending::Released)),
            result = AssertUnwindSafe(compute_and_write).catch_unwind() => match result {
                Ok(result) => result.map(|_| Some(())).map_err(ending_of),
                Err(panic) => Err(Some(Ending::Crashed(format!("it panicked: {}", panic_text(&*panic))))),
            },
            () = sleep(limits.task_deadline) => Ok(None),
            never = self.keep_renewing() => match never {},
        };
        running.dec();

        if finished?.is_some() {
            metrics::TASK_SECONDS
                .with_label_values(&[stage, &spec.kind])
                .observe(started.elapsed().as_secs_f64());
            return Ok(());
        }
        // The task's future is gone by now, so only a computation can still hold this.
        let deadline = humantime::format_duration(limits.task_deadline);
        if computing.strong_count() == 0 {
            return Err(Some(Ending::Outage(format!(
                "a read or a write was still waiting after {deadline}"
            ))));
        }
        self.host.overdue.lock().unwrap().push((computing, Instant::now()));
        Err(Some(Ending::Crashed(format!("it was still computing after {deadline}"))))
    }

    /// Retries for as long as the store is down: an outage that went unrecorded would pass for a crash.
    pub async fn end(self, ending: Ending) -> Option<Attempts> {
        let mut backoff = Backoff::reconnecting();
        loop {
            match self.record(Some(&ending)).await {
                Ok(attempts) => return attempts,
                Err(error) if self.host.draining.is_cancelled() => {
                    tracing::warn!("{error}; the end of an attempt goes unrecorded");
                    return None;
                }
                Err(_) => backoff.wait().await,
            }
        }
    }

    async fn keep_renewing(&self) -> Infallible {
        loop {
            sleep(self.host.limits.heartbeat()).await;
            if let Err(error) = self.record(None).await {
                tracing::debug!("{error}");
            }
        }
    }

    async fn record(&self, ending: Option<&Ending>) -> Result<Option<Attempts>> {
        let change = |attempts: Option<Attempts>| {
            let mut attempts = attempts?;
            let own = attempts.0.iter_mut().find(|attempt| attempt.token == self.token)?;
            (own.seen, own.ending) = (Moment::now(), ending.cloned());
            Some(attempts)
        };
        self.log.update(change).await
    }
}

fn ending_of(error: Error) -> Option<Ending> {
    match error {
        Error::Outage(cause) => Some(Ending::Outage(cause)),
        Error::Damaged { key } => Some(Ending::Damaged { key }),
        Error::Newer(_) => None,
        Error::Permanent(_) | Error::Task(_) => Some(Ending::Permanent(error.to_string())),
    }
}

fn panic_text(panic: &(dyn Any + Send)) -> &str {
    panic
        .downcast_ref::<String>()
        .map(String::as_str)
        .or(panic.downcast_ref::<&str>().copied())
        .unwrap_or("no message")
}
