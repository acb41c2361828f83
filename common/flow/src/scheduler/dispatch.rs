//! Sees one task through: finds its first usable generation, publishes it, and watches the store.

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::BoxStream;
use tokio::time::{Instant, sleep, timeout_at};

use super::Shared;
use crate::attempts::{Attempts, Standing};
use crate::clock::Backoff;
use crate::object::{self, Encoded};
use crate::queue::{News, Report, Ticket};
use crate::task::{Spec, output_of};
use crate::{Error, Id, Result, Stage, keys};

/// A stray worker with another store may be alone in that; this many in a row cannot be.
const UNKNOWN_REPORTS_TO_GIVE_UP: u32 = 3;

impl Shared {
    /// The id of the task that did the work, and whether it had before it was asked for.
    pub(super) async fn dispatch(
        self: Arc<Self>,
        stage: Stage,
        mut spec: Spec,
        retry_crashes: bool,
    ) -> Result<(Id, bool)> {
        let outcome = loop {
            let encoded = object::encode(&spec)?;
            let (task, output) = (encoded.id, output_of(encoded.id));
            self.pins.pin(vec![task, output]).await?;
            if [task, output].iter().all(|id| !self.damaged.lock().unwrap().contains(id)) {
                match self.standing(stage, task, &spec).await? {
                    None => break Ok((task, true)),
                    Some(Standing::Failed(Error::Task(failure))) if failure.crashed && !retry_crashes => {
                        break Err(Error::Task(failure));
                    }
                    Some(Standing::Failed(_)) => {}
                    Some(_) => {
                        break self.publish_and_watch(stage, &spec, encoded).await.map(|()| (task, false));
                    }
                }
            }
            spec = spec.successor(task);
        };
        self.lanes.with(stage, |lane| match outcome {
            Ok((_, true)) => lane.progress.reused += 1,
            Ok((_, false)) => lane.progress.done += 1,
            Err(Error::Task(_)) => lane.progress.failed += 1,
            Err(_) => {}
        });
        outcome
    }

    /// `None` if the task is done.
    async fn standing(&self, stage: Stage, task: Id, spec: &Spec) -> Result<Option<Standing>> {
        let output = keys::object(output_of(task));
        if self.store.exists(&output).await? {
            return Ok(None);
        }
        let attempts = Attempts::log(&self.store, task).latest().await?.unwrap_or_default();
        let standing = attempts.standing(stage, task, spec.role, &self.limits);
        // It may have finished while its attempts were read, and a finished attempt has no ending.
        let finished = matches!(standing, Standing::Failed(_)) && self.store.exists(&output).await?;
        Ok((!finished).then_some(standing))
    }

    async fn publish_and_watch(
        &self,
        stage: Stage,
        spec: &Spec,
        Encoded { id: task, bytes }: Encoded,
    ) -> Result<()> {
        let mut waiter = self.lanes.wait_for(stage, task);
        let _place = self.lanes.with(stage, |lane| lane.window.clone()).acquire_owned().await;
        self.store.create(&keys::task(task), bytes).await?;
        let ticket = Ticket {
            task,
            kind: spec.kind.clone(),
            version: spec.version,
            run: self.run.clone(),
            inbox: self.inbox.clone(),
        };
        self.publish(stage, &ticket).await?;

        let mut backoff = Backoff::new(self.limits.heartbeat(), self.limits.lease * 2);
        let (mut due, mut unknown_reports) = (Instant::now() + backoff.pause(), 0);
        let mut broker_seen = Instant::now();
        loop {
            match timeout_at(due, waiter.news.recv()).await {
                Ok(Ok(News::Unsupported)) => self.lanes.with(stage, |lane| lane.progress.unsupported += 1),
                Ok(Ok(News::Unknown)) => {
                    unknown_reports += 1;
                    self.explain_unknown(stage, task, unknown_reports).await?;
                }
                _ => {}
            }
            let open = match self.standing(stage, task, spec).await? {
                None => return Ok(()),
                Some(Standing::Failed(error)) => return Err(error),
                Some(standing) => matches!(standing, Standing::Open { .. }),
            };
            if Instant::now() < due {
                continue;
            }
            match self.lanes.with(stage, |lane| lane.depth) {
                // With nothing waiting and nobody running it, its message is lost.
                Some(depth) if open && depth.waiting == 0 => {
                    self.publish(stage, &ticket).await?;
                    broker_seen = Instant::now();
                }
                Some(_) => broker_seen = Instant::now(),
                None if broker_seen.elapsed() > self.limits.outage_deadline => {
                    self.queue.depth(stage).await?;
                }
                None => {}
            }
            due = Instant::now() + backoff.pause();
        }
    }

    async fn publish(&self, stage: Stage, ticket: &Ticket) -> Result<()> {
        let (give_up, mut backoff) = (Instant::now() + self.limits.outage_deadline, Backoff::reconnecting());
        loop {
            match self.queue.publish(stage, ticket).await {
                Err(_) if Instant::now() < give_up => backoff.wait().await,
                published => return published,
            }
        }
    }

    /// A worker could not read the task: either it is damaged, or that worker looks in another store.
    async fn explain_unknown(&self, stage: Stage, task: Id, reports: u32) -> Result<()> {
        let key = keys::task(task);
        self.store.load::<Spec>(&key).await?.ok_or(Error::Damaged { key })?;
        if reports < UNKNOWN_REPORTS_TO_GIVE_UP {
            return Ok(());
        }
        Err(Error::Permanent(format!(
            "the {stage} workers use another store; give them the same --store as this command ({})",
            self.store.address()
        )))
    }

    pub(super) async fn hear_reports(self: Arc<Self>, mut reports: BoxStream<'static, Report>) {
        loop {
            while let Some(report) = reports.next().await {
                self.lanes.announce(report);
            }
            tracing::warn!("lost the broker; reconnecting");
            let mut backoff = Backoff::reconnecting();
            reports = loop {
                backoff.wait().await;
                if let Ok(reports) = self.queue.open_inbox(&self.inbox).await {
                    break reports;
                }
            };
        }
    }

    pub(super) async fn watch_queues(self: Arc<Self>) {
        loop {
            for stage in self.lanes.stages() {
                let depth = self.queue.depth(stage).await.ok();
                self.lanes.with(stage, |lane| lane.observe(depth));
            }
            sleep((self.limits.heartbeat() / 2).min(Duration::from_secs(1))).await;
        }
    }
}
