//! Each task's attempts, recorded in the store so that they outlive workers, drivers and the broker.
//!
//! An attempt that has no ending and has gone unrenewed for a lease is a crash. Success needs no record:
//! the task's object exists.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::clock::Moment;
use crate::task::Role;
use crate::{Error, Failure, Id, Limits, Log, Stage, Store, Stored, keys};

/// A batch is split, and a part is blamed, after this many crashes.
const CRASHES_TO_JUDGE: usize = 2;
const LONGEST_RETRY_DELAY: Duration = Duration::from_secs(120);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Ending {
    /// Handed back through no fault of the task's; it does not count.
    Released,
    Outage(String),
    /// It panicked, or was still computing at its deadline.
    Crashed(String),
    Permanent(String),
    Damaged {
        key: String,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Attempt {
    /// Tells this attempt from any other.
    pub token: u64,
    /// When it started, was last renewed, or ended.
    pub seen: Moment,
    pub ending: Option<Ending>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Attempts(pub Vec<Attempt>);

impl Stored for Attempts {
    const KIND: &'static str = "attempts";
}

pub(crate) enum Standing {
    /// Free to be tried.
    Open {
        alone: bool,
        last: bool,
    },
    /// Running somewhere, or backing off.
    Busy,
    Failed(Error),
}

impl Attempts {
    pub fn log(store: &Store, task: Id) -> Log<Self> {
        Log::new(store, keys::attempts(task)).tolerant()
    }

    pub fn standing(&self, stage: Stage, task: Id, role: Role, limits: &Limits) -> Standing {
        if self
            .0
            .iter()
            .any(|attempt| attempt.ending.is_none() && !(attempt.seen + limits.lease).has_passed())
        {
            return Standing::Busy;
        }
        let counted: Vec<_> =
            self.0.iter().filter(|attempt| attempt.ending != Some(Ending::Released)).collect();
        let crashes = counted
            .iter()
            .filter(|attempt| matches!(attempt.ending, None | Some(Ending::Crashed(_))))
            .count();
        let outages = (counted.len() - crashes) as u32;
        let crash_limit = if role == Role::Whole { limits.attempts as usize } else { CRASHES_TO_JUDGE };
        let failed = |cause: &str, crashed| {
            let (stage, attempts) = (stage.to_owned(), counted.len() as u32);
            Standing::Failed(Error::Task(Failure { stage, task, attempts, cause: cause.to_owned(), crashed }))
        };
        let retry_delay = limits.retry_delay * 3u32.pow(outages.clamp(1, 10) - 1);

        match counted.last().map(|attempt| (&attempt.ending, attempt.seen)) {
            Some((Some(Ending::Damaged { key }), _)) => Standing::Failed(Error::Damaged { key: key.clone() }),
            Some((Some(Ending::Permanent(cause)), _)) => failed(cause, false),
            Some((Some(Ending::Outage(cause)), _)) if outages >= limits.attempts => failed(cause, false),
            Some((Some(Ending::Outage(_)), ended))
                if !(ended + retry_delay.min(LONGEST_RETRY_DELAY)).has_passed() =>
            {
                Standing::Busy
            }
            Some((Some(Ending::Crashed(cause)), _)) if crashes >= crash_limit => failed(cause, true),
            Some((None, _)) if crashes >= crash_limit => failed("it crashed its worker", true),
            _ => Standing::Open {
                alone: role == Role::Part || crashes > 0,
                last: outages + 1 >= limits.attempts,
            },
        }
    }
}
