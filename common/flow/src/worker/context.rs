//! What a running task may use.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::time::Duration;

use crate::{Limits, Ref, Result, Store, Stored};

#[derive(Clone)]
pub struct Context {
    pub(super) store: Store,
    pub(super) limits: Limits,
    pub(super) last_attempt: bool,
    /// Cloned by each computation in progress, which counts them.
    pub(super) computations: Arc<()>,
}

impl Context {
    pub async fn get<T: Stored>(&self, object: Ref<T>) -> Result<Arc<T>> {
        self.store.get(object).await
    }

    /// See [`Store::prepared`].
    pub async fn prepared<T: Stored, P: Send + Sync + 'static>(
        &self,
        object: Ref<T>,
        prepare: impl FnOnce(T) -> Result<P> + Send + 'static,
    ) -> Result<Arc<P>> {
        self.store.prepared(object, prepare).await
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Runs `work` on the process's rayon pool, since the runtime's threads carry the heartbeats.
    pub async fn compute<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> T {
        let (sender, outcome) = tokio::sync::oneshot::channel();
        let computation = self.computations.clone();
        rayon::spawn(move || {
            let outcome = catch_unwind(AssertUnwindSafe(work));
            drop(computation);
            sender.send(outcome).ok();
        });
        outcome.await.expect("rayon runs what it is given").unwrap_or_else(|panic| resume_unwind(panic))
    }

    /// An outage now fails the task, so a batch should save the items that it can.
    pub fn is_last_attempt(&self) -> bool {
        self.last_attempt
    }

    /// How long to wait for an outside service, leaving time to compute.
    pub fn read_deadline(&self) -> Duration {
        self.limits.task_deadline / 4
    }
}
