//! Gets tasks done for one run. It keeps nothing that it cannot rebuild from the store.
//!
//! A plan is a plain async function that awaits [`Scheduler::run`], which returns at once if the task's object
//! exists. So resuming is running the plan again.

mod dispatch;
mod lanes;
mod pins;

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use futures::future::try_join_all;
use futures::{TryStreamExt, future};
use serde::{Deserialize, Serialize};
use tokio_util::task::AbortOnDropHandle;

use self::lanes::Lanes;
pub use self::lanes::StageProgress;
pub(crate) use self::pins::PinSet;
use self::pins::Pins;
use crate::object::{self, Encoded};
use crate::queue::Queue;
use crate::task::{Ping, Role, Spec, output_of};
use crate::{
    Abilities, Divisible, Error, Failure, Id, Limits, Ref, Result, Stage, Store, Stored, Task, keys,
};

#[derive(Clone)]
pub struct Scheduler {
    shared: Arc<Shared>,
    /// Stopped when the last clone is dropped.
    _background: Arc<[AbortOnDropHandle<()>; 3]>,
}

struct Shared {
    store: Store,
    queue: Arc<dyn Queue>,
    limits: Limits,
    run: String,
    inbox: String,
    pins: Pins,
    lanes: Lanes,
    /// Objects and tasks that must not be used as they are stored.
    damaged: Mutex<BTreeSet<Id>>,
}

/// A finished task.
pub struct Done<T> {
    pub task: Id,
    pub output: Ref<T>,
    /// Its object was there before it was asked for.
    pub reused: bool,
}

#[derive(Serialize, Deserialize)]
struct DamageMarker;

impl Stored for DamageMarker {
    const KIND: &'static str = "damaged";
}

impl Scheduler {
    pub async fn start(store: Store, queue: Arc<dyn Queue>, limits: Limits, run: &str) -> Result<Self> {
        let markers = store.list(keys::DAMAGED).try_filter_map(|(key, _)| future::ok(keys::id_in(&key)));
        let damaged = Mutex::new(markers.try_collect().await?);
        let (pins, recording) = Pins::start(&store, run);
        let inbox = format!("reports.{:016x}", fastrand::u64(..));
        let reports = queue.open_inbox(&inbox).await?;
        let shared = Arc::new(Shared {
            store,
            queue,
            limits,
            run: run.to_owned(),
            inbox,
            pins,
            lanes: Lanes::default(),
            damaged,
        });
        let background = [
            tokio::spawn(recording),
            tokio::spawn(shared.clone().hear_reports(reports)),
            tokio::spawn(shared.clone().watch_queues()),
        ];
        Ok(Self { shared, _background: Arc::new(background.map(AbortOnDropHandle::new)) })
    }

    pub fn store(&self) -> &Store {
        &self.shared.store
    }

    /// Any number of calls may be in flight: only a window of them is published.
    pub async fn run<T: Task>(&self, task: T) -> Result<Ref<T::Output>> {
        Ok(self.run_noting_reuse(task).await?.output)
    }

    pub async fn run_noting_reuse<T: Task>(&self, task: T) -> Result<Done<T::Output>> {
        self.see_through(T::STAGE, Spec::new(&task, Role::Whole, None), true).await
    }

    /// Runs a batch, or each of its parts alone if it keeps crashing. A crash that an earlier run suffered
    /// stands, unless `retry_crashes`. `parent` makes this a new task though the same batch ran before.
    pub async fn run_batch<T: Divisible>(
        &self,
        batch: T,
        parent: Option<Id>,
        retry_crashes: bool,
    ) -> Result<Vec<(T, Result<Done<T::Output>, Failure>)>> {
        let try_as = |task: T, role, parent| async move {
            match self.see_through(T::STAGE, Spec::new(&task, role, parent), retry_crashes).await {
                Ok(done) => Ok((task, Ok(done))),
                Err(Error::Task(failure)) => Ok((task, Err(failure))),
                Err(error) => Err(error),
            }
        };
        match try_as(batch, Role::Batch, parent).await? {
            (batch, Err(failure)) if failure.crashed => {
                tracing::warn!(run = self.shared.run, task = failure.task.short(), "{failure}; splitting it");
                try_join_all(
                    batch.parts().into_iter().map(|part| try_as(part, Role::Part, Some(failure.task))),
                )
                .await
            }
            whole => Ok(vec![whole]),
        }
    }

    /// What one of `stage`'s workers can do. It answers only if it shares the store and can write to it.
    pub async fn ping(&self, stage: Stage) -> Result<Arc<Abilities>> {
        let ping = Spec::new(&Ping { nonce: fastrand::u64(..) }, Role::Whole, None);
        self.get(self.see_through(stage, ping, true).await?.output).await
    }

    /// Spawned, so that a caller which stops polling one task cannot hold up the window for the others.
    async fn see_through<O>(&self, stage: Stage, spec: Spec, retry_crashes: bool) -> Result<Done<O>> {
        let dispatch =
            AbortOnDropHandle::new(tokio::spawn(self.shared.clone().dispatch(stage, spec, retry_crashes)));
        let (task, reused) = dispatch.await.map_err(Error::permanent)??;
        Ok(Done { task, output: Ref::new(output_of(task)), reused })
    }

    pub async fn get<T: Stored>(&self, object: Ref<T>) -> Result<Arc<T>> {
        self.shared.store.get(object).await
    }

    /// Stores a value under its content hash.
    pub async fn put<T: Stored>(&self, value: &T) -> Result<Ref<T>> {
        let encoded = object::encode(value)?;
        let id = encoded.id;
        self.put_encoded(encoded).await?;
        Ok(Ref::new(id))
    }

    /// A task's output under its content hash, as a model's parts must be.
    pub async fn by_content<T: Stored>(&self, output: Ref<T>) -> Result<Ref<T>> {
        let key = keys::object(output.id());
        let encoded =
            self.shared.store.read(&key).await?.and_then(Encoded::verify).ok_or(Error::Damaged { key })?;
        let id = encoded.id;
        self.put_encoded(encoded).await.map(|()| Ref::new(id))
    }

    /// Stores an object as it was encoded elsewhere.
    pub async fn put_encoded(&self, Encoded { id, bytes }: Encoded) -> Result<()> {
        let (store, key) = (&self.shared.store, keys::object(id));
        self.pin([id]).await?;
        // These are the very bytes that the id names, so they can take a damaged copy's place.
        let repairing = self.is_damaged(id);
        if repairing {
            store.delete(&key).await?;
        }
        if !store.exists(&key).await? {
            store.create(&key, bytes).await?;
        }
        if repairing {
            store.delete(&keys::damaged(id)).await?;
            self.shared.damaged.lock().unwrap().remove(&id);
        }
        Ok(())
    }

    /// Keeps objects that this run found through a log, and all that they refer to, from `gc`.
    pub async fn pin(&self, ids: impl IntoIterator<Item = Id>) -> Result<()> {
        self.shared.pins.pin(ids.into_iter().collect()).await
    }

    pub fn is_damaged(&self, id: Id) -> bool {
        self.shared.damaged.lock().unwrap().contains(&id)
    }

    /// Records that the object at `key` must not be used again, so that the plan's next try works around it.
    /// False if there is no way around such a key.
    pub async fn mark_damaged(&self, key: &str) -> Result<bool> {
        let Some(id) = keys::id_in(key) else { return Ok(false) };
        self.shared.store.create(&keys::damaged(id), object::encode(&DamageMarker)?.bytes).await?;
        self.shared.damaged.lock().unwrap().insert(id);
        Ok(true)
    }

    pub fn progress(&self) -> Vec<StageProgress> {
        self.shared.lanes.progress()
    }
}
