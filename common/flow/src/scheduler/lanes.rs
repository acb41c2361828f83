//! What the scheduler knows of each stage: its window, its queue's depth and its counts.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};
use tokio::sync::{Semaphore, broadcast};

use crate::queue::{Depth, News, Report};
use crate::{Id, Stage};

/// Published tasks per worker. More than a worker holds, so that none idles and an autoscaler sees a backlog;
/// few enough that another run's task waits behind only a handful.
const WINDOW_PER_WORKER: usize = 6;

/// A stage's tasks in one run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StageProgress {
    pub stage: String,
    /// Run for this run.
    pub done: u64,
    /// Found already done.
    pub reused: u64,
    pub waiting: u64,
    pub failed: u64,
    /// `None` while the broker cannot be asked.
    pub workers: Option<u32>,
    /// Deliveries that went to a worker of another version.
    pub unsupported: u64,
}

pub(super) struct Lane {
    pub progress: StageProgress,
    pub depth: Option<Depth>,
    pub window: Arc<Semaphore>,
    width: usize,
}

impl Lane {
    pub fn observe(&mut self, depth: Option<Depth>) {
        self.depth = depth;
        self.progress.workers = depth.map(|depth| depth.workers);
        let Some(depth) = depth else { return };
        let width = WINDOW_PER_WORKER * depth.workers.max(1) as usize;
        if width >= self.width {
            self.window.add_permits(width - self.width);
            self.width = width;
        } else {
            self.width -= self.window.forget_permits(self.width - width);
        }
    }
}

#[derive(Default)]
pub(super) struct Lanes {
    lanes: Mutex<BTreeMap<Stage, Lane>>,
    listeners: Mutex<BTreeMap<Id, broadcast::Sender<News>>>,
}

impl Lanes {
    pub fn with<T>(&self, stage: Stage, action: impl FnOnce(&mut Lane) -> T) -> T {
        action(self.lanes.lock().unwrap().entry(stage).or_insert_with(|| Lane {
            progress: StageProgress { stage: stage.to_owned(), ..Default::default() },
            depth: None,
            window: Arc::new(Semaphore::new(WINDOW_PER_WORKER)),
            width: WINDOW_PER_WORKER,
        }))
    }

    pub fn stages(&self) -> Vec<Stage> {
        self.lanes.lock().unwrap().keys().copied().collect()
    }

    pub fn progress(&self) -> Vec<StageProgress> {
        self.lanes.lock().unwrap().values().map(|lane| lane.progress.clone()).collect()
    }

    pub fn wait_for(&self, stage: Stage, task: Id) -> Waiter<'_> {
        self.with(stage, |lane| lane.progress.waiting += 1);
        let news = self
            .listeners
            .lock()
            .unwrap()
            .entry(task)
            .or_insert_with(|| broadcast::Sender::new(1))
            .subscribe();
        Waiter { lanes: self, stage, task, news }
    }

    pub fn announce(&self, report: Report) {
        if let Some(listeners) = self.listeners.lock().unwrap().get(&report.task) {
            listeners.send(report.news).ok();
        }
    }
}

/// Hears one task's reports, and counts it as waiting until dropped.
pub(super) struct Waiter<'a> {
    lanes: &'a Lanes,
    stage: Stage,
    task: Id,
    pub news: broadcast::Receiver<News>,
}

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        self.lanes.with(self.stage, |lane| lane.progress.waiting -= 1);
        let mut listeners = self.lanes.listeners.lock().unwrap();
        if listeners.get(&self.task).is_some_and(|sender| sender.receiver_count() == 1) {
            listeners.remove(&self.task);
        }
    }
}
