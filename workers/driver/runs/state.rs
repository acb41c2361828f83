//! A run's record: a log in which each entry is its whole state.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tagmill_flow::clock::Moment;
use tagmill_flow::{Log, Ref, Result, StageProgress, Store, Stored};

use super::jobs::Job;
use crate::annotation::Annotation;
use crate::results::{Counts, Results};

pub const FOLDER: &str = "runs";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Phase {
    Running,
    Finished,
    /// By the error that it holds.
    Stopped(String),
    Interrupted,
    Cancelled,
    /// `gc` is removing it.
    Expired,
}

/// What a run is doing now.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Activity {
    pub label: String,
    pub done: u64,
    pub total: Option<u64>,
    pub per_second: f64,
}

impl Activity {
    pub fn time_left(&self) -> Option<Duration> {
        Duration::try_from_secs_f64(self.total?.saturating_sub(self.done) as f64 / self.per_second).ok()
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct RunState {
    pub id: String,
    pub job: Job,
    pub started: Moment,
    /// When its present driver took it up, which for a replay is later. Also tells drivers apart.
    pub resumed: Moment,
    pub seen: Moment,
    /// Its driver counts as dead if it has not been seen again by then.
    pub lease_ends: Moment,
    pub phase: Phase,
    pub activity: Activity,
    pub stages: Vec<StageProgress>,
    pub counts: Counts,
    /// What an `annotate` run needs to be replayed, once its source is listed.
    pub annotation: Option<Annotation>,
    pub results: Option<Ref<Results>>,
}

impl Stored for RunState {
    const KIND: &'static str = "run";
}

impl RunState {
    pub fn new(job: Job) -> Self {
        let now = Moment::now();
        let time = now.to_string().replace(['-', ':', 'Z'], "").replace('T', "-");
        Self {
            id: format!("{time}-{:06x}", fastrand::u32(..1 << 24)),
            job,
            started: now,
            resumed: now,
            seen: now,
            lease_ends: now,
            phase: Phase::Running,
            activity: Activity::default(),
            stages: Vec::new(),
            counts: Counts::default(),
            annotation: None,
            results: None,
        }
    }

    pub fn log(store: &Store, id: &str) -> Log<Self> {
        Log::new(store, format!("{FOLDER}/{id}")).tolerant()
    }

    pub async fn read(store: &Store, id: &str) -> Result<Option<Self>> {
        Ok(Self::log(store, id).latest().await?.filter(|state| state.phase != Phase::Expired))
    }

    /// Puts a run on record as stopped by `error`, unless it got far enough to record itself.
    pub async fn record_false_start(self, store: &Store, error: &anyhow::Error) -> anyhow::Result<()> {
        let (store, stopped) =
            (store.impatient(Duration::ZERO), Self { phase: Phase::Stopped(format!("{error:#}")), ..self });
        if Self::log(&store, &stopped.id).append(0, &stopped).await? {
            stopped.job.add_run(&store, &stopped.id).await?;
        }
        Ok(())
    }

    pub fn is_live(&self) -> bool {
        self.phase == Phase::Running && !self.lease_ends.has_passed()
    }

    /// One word for people and scripts.
    pub fn condition(&self) -> &'static str {
        match self.phase {
            Phase::Running if self.is_live() => "running",
            Phase::Running | Phase::Interrupted => "interrupted",
            Phase::Finished => "finished",
            Phase::Stopped(_) => "failed",
            Phase::Cancelled => "cancelled",
            Phase::Expired => "expired",
        }
    }
}
