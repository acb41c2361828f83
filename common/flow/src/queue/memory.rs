//! The in-process queue of local mode.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use futures::channel::mpsc;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt};
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};

use super::{DELIVERY_LIMIT, Delivery, Depth, Queue, Report, Ticket, Verdict};
use crate::{Result, Stage};

#[derive(Clone, Default)]
pub struct MemoryQueue {
    state: Arc<Mutex<State>>,
    arrival: Arc<Notify>,
}

#[derive(Default)]
struct State {
    lanes: BTreeMap<Stage, Lane>,
    inboxes: BTreeMap<String, mpsc::UnboundedSender<Report>>,
    dead_letters: u32,
}

#[derive(Default)]
struct Lane {
    /// Each with the number of times that it was handed back.
    waiting: VecDeque<(Ticket, u32)>,
    /// Cloned by each consumer, which counts them.
    presence: Arc<()>,
}

/// A ticket in a consumer's hands. Dropping it carries out its verdict.
struct Held {
    queue: MemoryQueue,
    stage: Stage,
    ticket: Ticket,
    returns: u32,
    verdict: Verdict,
    _slot: OwnedSemaphorePermit,
}

impl Held {
    fn settle(mut self, verdict: Verdict) {
        self.verdict = verdict;
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        match self.verdict {
            Verdict::Acknowledge => {}
            Verdict::Requeue if self.returns < DELIVERY_LIMIT => {
                self.queue.enqueue(self.stage, self.ticket.clone(), self.returns + 1);
            }
            Verdict::Requeue | Verdict::DeadLetter => self.queue.state.lock().unwrap().dead_letters += 1,
        }
    }
}

impl MemoryQueue {
    fn with_lane<T>(&self, stage: Stage, action: impl FnOnce(&mut Lane) -> T) -> T {
        action(self.state.lock().unwrap().lanes.entry(stage).or_default())
    }

    fn enqueue(&self, stage: Stage, ticket: Ticket, returns: u32) {
        self.with_lane(stage, |lane| lane.waiting.push_back((ticket, returns)));
        self.arrival.notify_waiters();
    }

    async fn take(&self, stage: Stage, slot: OwnedSemaphorePermit) -> Delivery {
        loop {
            let arrival = self.arrival.notified();
            if let Some((ticket, returns)) = self.with_lane(stage, |lane| lane.waiting.pop_front()) {
                let verdict = Verdict::Requeue;
                let held = Held {
                    queue: self.clone(),
                    stage,
                    ticket: ticket.clone(),
                    returns,
                    verdict,
                    _slot: slot,
                };
                return Delivery {
                    ticket,
                    settle: Box::new(move |verdict| async move { held.settle(verdict) }.boxed()),
                };
            }
            arrival.await;
        }
    }
}

#[async_trait]
impl Queue for MemoryQueue {
    async fn publish(&self, stage: Stage, ticket: &Ticket) -> Result<()> {
        self.enqueue(stage, ticket.clone(), 0);
        Ok(())
    }

    async fn consume(&self, stage: Stage, slots: usize) -> Result<BoxStream<'static, Delivery>> {
        let consumer = (
            self.clone(),
            Arc::new(Semaphore::new(slots)),
            self.with_lane(stage, |lane| lane.presence.clone()),
        );
        let deliveries = stream::unfold(consumer, move |(queue, slots, presence)| async move {
            let delivery = queue.take(stage, slots.clone().acquire_owned().await.ok()?).await;
            Some((delivery, (queue, slots, presence)))
        });
        Ok(deliveries.boxed())
    }

    async fn depth(&self, stage: Stage) -> Result<Depth> {
        Ok(self.with_lane(stage, |lane| Depth {
            waiting: lane.waiting.len() as u32,
            workers: Arc::strong_count(&lane.presence) as u32 - 1,
        }))
    }

    async fn dead_letters(&self) -> Result<u32> {
        Ok(self.state.lock().unwrap().dead_letters)
    }

    async fn open_inbox(&self, inbox: &str) -> Result<BoxStream<'static, Report>> {
        let (sender, reports) = mpsc::unbounded();
        self.state.lock().unwrap().inboxes.insert(inbox.to_owned(), sender);
        Ok(reports.boxed())
    }

    async fn report(&self, inbox: &str, report: Report) -> Result<()> {
        if let Some(sender) = self.state.lock().unwrap().inboxes.get(inbox) {
            sender.unbounded_send(report).ok();
        }
        Ok(())
    }
}
