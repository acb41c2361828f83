//! A task is a function from immutable inputs to one immutable object.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Id, Stored, object};

/// The name of a kind of worker, and of its queue.
pub type Stage = &'static str;

/// The value is the task's settings and the refs of its inputs; its id is their hash.
pub trait Task: Serialize + DeserializeOwned + Send + Sync + 'static {
    const STAGE: Stage;
    const KIND: &'static str;
    /// Raised whenever the same inputs would give another output.
    const VERSION: u32;
    type Output: Stored;
}

/// A batch of independent items, one of which may be what crashes its workers.
pub trait Divisible: Task + Clone {
    /// One task for each item.
    fn parts(&self) -> Vec<Self>;
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, serde::Deserialize)]
pub(crate) enum Role {
    Whole,
    /// Split if it keeps crashing.
    Batch,
    /// Split from a batch, and always run alone.
    Part,
}

/// A task as it is stored.
#[derive(Clone, Serialize, serde::Deserialize)]
pub(crate) struct Spec {
    pub kind: String,
    pub version: u32,
    pub role: Role,
    /// The task that this one replays, repairs or was split from.
    pub parent: Option<Id>,
    pub generation: u32,
    #[serde(with = "serde_bytes")]
    pub body: Vec<u8>,
}

impl Stored for Spec {
    const KIND: &'static str = "task";
}

impl Spec {
    pub fn new<T: Task>(task: &T, role: Role, parent: Option<Id>) -> Self {
        Self {
            kind: T::KIND.into(),
            version: T::VERSION,
            role,
            parent,
            generation: 0,
            body: object::to_body(task),
        }
    }

    /// The same work under a new id.
    pub fn successor(self, id: Id) -> Self {
        Self { parent: Some(id), generation: self.generation + 1, ..self }
    }
}

/// Asks any worker which tasks it runs.
#[derive(Serialize, serde::Deserialize)]
pub(crate) struct Ping {
    pub nonce: u64,
}

/// Each kind of task that a worker runs, with its version.
#[derive(Clone, PartialEq, Serialize, serde::Deserialize)]
pub struct Abilities(pub(crate) Vec<(String, u32)>);

impl Stored for Abilities {
    const KIND: &'static str = "abilities";
}

impl Task for Ping {
    const STAGE: Stage = "any";
    const KIND: &'static str = "ping";
    const VERSION: u32 = 1;
    type Output = Abilities;
}

/// The id of the object that a task writes.
pub(crate) fn output_of(task: Id) -> Id {
    object::digest(&("output", task))
}
