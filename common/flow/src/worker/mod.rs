//! The worker loop: the same in its own process and inside the driver.

mod attempt;
mod context;
mod delivery;

use std::collections::BTreeMap;
use std::future::Future;
use std::sync::{Arc, Mutex, Weak};

use bytes::Bytes;
use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt};
use tokio::sync::RwLock;
use tokio::task::JoinSet;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

pub use self::context::Context;
use crate::clock::Backoff;
use crate::queue::Queue;
use crate::task::Ping;
use crate::{Abilities, Error, Limits, Result, Stage, Store, Task, metrics, object};

type Handler = Box<dyn Fn(Context, &[u8]) -> BoxFuture<'static, Result<Bytes>> + Send + Sync>;

/// The tasks of one stage, and how to run each.
pub struct Worker {
    stage: Stage,
    handlers: BTreeMap<(String, u32), Handler>,
}

impl Worker {
    pub fn new(stage: Stage) -> Self {
        Self { stage, handlers: BTreeMap::new() }
    }

    pub fn abilities(&self) -> Abilities {
        Abilities(self.handlers.keys().cloned().collect())
    }

    pub fn handle<T: Task, F>(self, run: impl Fn(Context, T) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<T::Output>> + Send + 'static,
    {
        assert_eq!(T::STAGE, self.stage, "{} belongs to another stage", T::KIND);
        self.register(run)
    }

    fn register<T: Task, F>(mut self, run: impl Fn(Context, T) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<T::Output>> + Send + 'static,
    {
        let handler = move |context, body: &[u8]| {
            let running = object::from_body(body).map(|task| run(context, task));
            async move {
                let output = running.ok_or_else(|| Error::Newer(format!("a {} task", T::KIND)))?.await?;
                Ok(object::encode(&output)?.bytes)
            }
            .boxed()
        };
        self.handlers.insert((T::KIND.to_owned(), T::VERSION), Box::new(handler));
        self
    }
}

/// A process that runs workers.
pub struct Host {
    store: Store,
    queue: Arc<dyn Queue>,
    limits: Limits,
    /// Held exclusively by a task that is suspected of crashing, so that the next crash is surely its own.
    floor: RwLock<()>,
    /// Computations that outlived their deadline. A thread cannot be stopped from outside.
    overdue: Mutex<Vec<(Weak<()>, Instant)>>,
    draining: CancellationToken,
    abandoning: CancellationToken,
}

impl Host {
    pub fn new(store: Store, queue: Arc<dyn Queue>, limits: Limits) -> Arc<Self> {
        let abandoning = CancellationToken::new();
        let draining = abandoning.child_token();
        Arc::new(Self {
            store,
            queue,
            limits,
            floor: RwLock::new(()),
            overdue: Mutex::default(),
            draining,
            abandoning,
        })
    }

    /// Takes no more tasks, and finishes those in hand.
    pub fn drain(&self) {
        self.draining.cancel();
    }

    /// Hands the tasks in hand back unfinished, at no cost to their attempts.
    pub fn abandon(&self) {
        self.abandoning.cancel();
    }

    /// False once a computation has hung for twice its deadline: only a restart frees its thread.
    pub fn is_healthy(&self) -> bool {
        let mut overdue = self.overdue.lock().unwrap();
        overdue.retain(|(computation, _)| computation.strong_count() > 0);
        overdue.iter().all(|(_, since)| since.elapsed() < self.limits.task_deadline)
    }

    /// Runs `worker` until the host is drained, reconnecting without limit.
    pub async fn serve(self: Arc<Self>, worker: Worker) {
        let (stage, abilities) = (worker.stage, worker.abilities());
        let worker = Arc::new(worker.register(move |_, _: Ping| std::future::ready(Ok(abilities.clone()))));
        metrics::announce(stage);
        let mut in_hand = JoinSet::new();
        self.draining.run_until_cancelled(self.take_deliveries(&worker, &mut in_hand)).await;
        metrics::CONNECTED.with_label_values(&[stage]).set(0);
        in_hand.join_all().await;
    }

    async fn take_deliveries(self: &Arc<Self>, worker: &Arc<Worker>, in_hand: &mut JoinSet<()>) {
        let (stage, slots) = (worker.stage, self.limits.slots);
        let connected = metrics::CONNECTED.with_label_values(&[stage]);
        let mut backoff = Backoff::reconnecting();
        loop {
            match self.queue.consume(stage, slots).await {
                Ok(mut deliveries) => {
                    tracing::info!(stage, "waiting for tasks");
                    connected.set(1);
                    backoff = Backoff::reconnecting();
                    while let Some(delivery) = deliveries.next().await {
                        // After a reconnection, the broker does not know of the tasks still running here.
                        while in_hand.len() >= slots {
                            in_hand.join_next().await;
                        }
                        in_hand.spawn(delivery::settle(self.clone(), worker.clone(), delivery));
                    }
                    connected.set(0);
                    tracing::warn!(stage, "lost the queue; reconnecting");
                }
                Err(error) => tracing::warn!(stage, "{error}; retrying"),
            }
            backoff.wait().await;
        }
    }
}
