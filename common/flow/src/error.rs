use std::fmt::Display;

use serde::{Deserialize, Serialize};

use crate::Id;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The store, the source or the broker let us down. Trying again may work.
    #[error("{0}")]
    Outage(String),
    /// Trying again would give the same answer.
    #[error("{0}")]
    Permanent(String),
    #[error("the stored object {key} is missing or damaged")]
    Damaged { key: String },
    #[error("{0} was written by a newer tagmill; upgrade this one")]
    Newer(String),
    #[error(transparent)]
    Task(Failure),
}

impl Error {
    pub fn permanent(cause: impl Display) -> Self {
        Self::Permanent(cause.to_string())
    }

    pub fn outage(cause: impl Display) -> Self {
        Self::Outage(cause.to_string())
    }
}

/// A task that used up its attempts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{stage} task {} failed after {attempts} attempt(s): {cause}", task.short())]
pub struct Failure {
    pub stage: String,
    pub task: Id,
    pub attempts: u32,
    pub cause: String,
    /// Its workers died or hung, rather than reporting an error.
    pub crashed: bool,
}

/// An error and its causes on one line, without the repeats that wrappers add.
pub(crate) fn with_causes(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).fold(String::new(), |line, cause| match cause
        .to_string()
    {
        text if line.is_empty() => text,
        text if line.contains(&text) => line,
        text => format!("{line}: {text}"),
    })
}
