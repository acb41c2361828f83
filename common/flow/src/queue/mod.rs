//! What to try next. Messages carry ids, and any of them may be lost, repeated or reordered.

mod amqp;
mod memory;

use std::sync::Arc;

use async_trait::async_trait;
use futures::future::BoxFuture;
use futures::stream::BoxStream;
use serde::{Deserialize, Serialize};

pub use self::amqp::AmqpQueue;
pub use self::memory::MemoryQueue;
use crate::{Id, Result, Settings, Stage};

/// A queue dead-letters a message that has been handed back more often than this. Workers count attempts in
/// the store and give up long before; this stops a message that kills them before they can count.
pub const DELIVERY_LIMIT: u32 = 20;

/// Asks for a task to be run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ticket {
    pub task: Id,
    pub kind: String,
    pub version: u32,
    pub run: String,
    /// Where to report.
    pub inbox: String,
}

/// Tells a driver to look at the store again.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub task: Id,
    pub news: News,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum News {
    /// Done, or failed for good.
    Settled,
    /// The worker has no such version of the task.
    Unsupported,
    /// The worker's store does not hold the task.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Acknowledge,
    Requeue,
    DeadLetter,
}

/// A ticket that is handed out again unless it is settled.
pub struct Delivery {
    pub ticket: Ticket,
    pub settle: Box<dyn FnOnce(Verdict) -> BoxFuture<'static, ()> + Send>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Depth {
    /// Messages that no worker holds.
    pub waiting: u32,
    pub workers: u32,
}

/// Streams end when their connection does; the caller asks again.
#[async_trait]
pub trait Queue: Send + Sync {
    /// Returns once the queue has taken responsibility for the ticket.
    async fn publish(&self, stage: Stage, ticket: &Ticket) -> Result<()>;
    /// Delivers at most `slots` unsettled tickets at a time.
    async fn consume(&self, stage: Stage, slots: usize) -> Result<BoxStream<'static, Delivery>>;
    async fn depth(&self, stage: Stage) -> Result<Depth>;
    async fn dead_letters(&self) -> Result<u32>;
    async fn open_inbox(&self, inbox: &str) -> Result<BoxStream<'static, Report>>;
    /// A report to an inbox that is gone is dropped.
    async fn report(&self, inbox: &str, report: Report) -> Result<()>;
}

/// The broker that the settings name, if any. It is not contacted yet.
pub fn broker(settings: &Settings) -> Result<Option<Arc<dyn Queue>>> {
    let open = |address: &String| Ok(Arc::new(AmqpQueue::new(address, &settings.queue_prefix)?) as _);
    settings.queue.as_ref().map(open).transpose()
}
