//! The store, queues, worker loop and scheduler of tagmill. Nothing here knows about images.
//!
//! A [`Task`] is a function from stored objects to one stored object. A [`Scheduler`] gets tasks done by
//! publishing their ids to a [`queue::Queue`], and a [`Worker`] runs them. The [`Store`] is the truth; the
//! queue only says what to try next.

mod attempts;
pub mod clock;
mod error;
pub mod faults;
pub mod gc;
mod id;
pub mod metrics;
pub mod object;
pub mod queue;
pub mod s3;
mod scheduler;
pub mod service;
mod settings;
mod store;
mod task;
mod worker;

pub use error::{Error, Failure, Result};
pub use id::{Id, Ref};
pub use object::Stored;
pub use scheduler::{Done, Scheduler, StageProgress};
pub use settings::{Limits, LogFormat, Overrides, Settings};
pub use store::{Log, Store, keys};
pub use task::{Abilities, Divisible, Stage, Task};
pub use worker::{Context, Host, Worker};
