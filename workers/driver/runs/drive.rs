//! The life of a run in this process: its workers, its heartbeat, its signals, and how it ends.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Error, Result, anyhow, bail};
use indicatif::WeakProgressBar;
use tagmill_flow::clock::Moment;
use tagmill_flow::queue::{self, MemoryQueue, Queue};
use tagmill_flow::service::{self, Signal};
use tagmill_flow::{Host, Log, Scheduler, Store};
use tagmill_schema::stage;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::progress::Display;
use super::{Activity, Phase, RunState};
use crate::session::Session;

/// How long an ending run may take to hand back its tasks, and again to record its end.
const LAST_WORDS: Duration = Duration::from_secs(1);

/// Where a run's tasks go.
#[derive(Clone, Copy, PartialEq)]
pub enum Workers {
    /// To the broker that the settings name, or to this process if they name none.
    Configured,
    /// The run only writes objects, so it needs no broker.
    None,
}

#[derive(Debug, thiserror::Error)]
#[error("interrupted. Finished work is kept: run the same command again to resume")]
pub struct Interrupted(pub Signal);

#[derive(Debug, thiserror::Error)]
#[error("the run was cancelled. Finished work is kept: run the same command again to resume")]
struct Cancelled;

/// What a plan works with.
#[derive(Clone)]
pub struct Run {
    pub session: Session,
    pub scheduler: Scheduler,
    state: Arc<Mutex<RunState>>,
    log: Arc<tokio::sync::Mutex<Log<RunState>>>,
    bar: Option<WeakProgressBar>,
}

impl Run {
    /// Takes up a new run or an earlier one, and carries out `plan`. Returns its value and the final state.
    /// The plan is run again after a damaged object is found, so it must do nothing twice that matters.
    pub async fn drive<T>(
        session: &Session,
        state: RunState,
        workers: Workers,
        plan: impl AsyncFn(&Self) -> Result<T>,
    ) -> Result<(T, RunState)> {
        let (settings, limits) = (&session.settings, session.settings.limits());
        let broker = queue::broker(settings)?.filter(|_| workers == Workers::Configured);
        let queue: Arc<dyn Queue> = broker.clone().unwrap_or_else(|| Arc::new(MemoryQueue::default()));
        let (host, mut serving) = (Host::new(session.store.clone(), queue.clone(), limits), JoinSet::new());
        if broker.is_none() {
            for stage in stage::ALL {
                serving.spawn(host.clone().serve(crate::workers::build(stage, settings)));
            }
        }
        if let Some(address) = settings.listen {
            service::serve_probes(address, Some(host.clone())).await?;
        }
        let scheduler = Scheduler::start(session.store.clone(), queue, limits, &state.id).await?;
        let signal = service::next_signal();
        let display = Display::new(settings);
        let run = Self { bar: display.bar(), ..Self::take_up(session, scheduler, state).await? };

        // The heartbeat has a task of its own, so that a long step of the plan cannot silence it.
        let outcome = tokio::select! {
            outcome = run.work_around_damage(plan) => outcome,
            error = AbortOnDropHandle::new(tokio::spawn(run.clone().keep_alive())) => Err(error.unwrap_or_else(Error::from)),
            never = display.follow(&run) => match never {},
            signal = signal => Err(Interrupted(signal).into()),
        };

        host.abandon();
        timeout(LAST_WORDS, serving.join_all()).await.ok();
        run.update(|state| {
            state.phase = match &outcome {
                Ok(_) => Phase::Finished,
                Err(error) if error.is::<Interrupted>() => Phase::Interrupted,
                Err(error) => Phase::Stopped(format!("{error:#}")),
            }
        });
        match outcome {
            // The output is written, so a cancellation that came too late changes nothing.
            Ok(value) => run
                .save()
                .await
                .or_else(|error| error.downcast::<Cancelled>().map(drop))
                .map(|()| (value, run.state())),
            Err(error) => {
                timeout(LAST_WORDS, run.save()).await.ok();
                Err(error)
            }
        }
    }

    async fn take_up(session: &Session, scheduler: Scheduler, mut state: RunState) -> Result<Self> {
        let (log, expected) = (RunState::log(&session.store, &state.id), state.resumed);
        let now = Moment::now();
        (state.phase, state.resumed, state.seen) = (Phase::Running, now, now);
        state.lease_ends = now + session.settings.limits().lease;
        let mut is_new = false;
        let claim = |stored: Option<RunState>| {
            is_new = stored.is_none();
            let free = |stored: RunState| {
                stored.resumed == expected && !stored.is_live() && stored.phase != Phase::Expired
            };
            stored.is_none_or(free).then(|| state.clone())
        };
        if log.update(claim).await?.is_none() {
            bail!("another command is working on run {}", state.id);
        }
        if is_new {
            state.job.add_run(&session.store, &state.id).await?;
        }
        Ok(Self {
            session: session.clone(),
            scheduler,
            state: Arc::new(state.into()),
            log: Arc::new(log.into()),
            bar: None,
        })
    }

    async fn work_around_damage<T>(&self, plan: impl AsyncFn(&Self) -> Result<T>) -> Result<T> {
        let mut met = BTreeSet::new();
        loop {
            let error = match plan(self).await {
                Ok(value) => return Ok(value),
                Err(error) => error,
            };
            let Some(tagmill_flow::Error::Damaged { key }) = error.downcast_ref() else { return Err(error) };
            if !met.insert(key.clone()) || !self.scheduler.mark_damaged(key).await? {
                bail!(
                    "{error}, and cannot be recomputed. If it is part of a model, import or train that model again"
                );
            }
            tracing::warn!(run = self.state().id, "{error}; working around it");
        }
    }

    async fn keep_alive(self) -> Error {
        loop {
            sleep(self.session.settings.limits().heartbeat()).await;
            if let Err(error) = self.save().await {
                return error;
            }
        }
    }

    /// Writes the state to the store, and so learns of a cancellation.
    pub async fn save(&self) -> Result<()> {
        let (log, lease) = (self.log.lock().await, self.session.settings.limits().lease);
        let ours = |stored: Option<RunState>| {
            let state = RunState { seen: Moment::now(), lease_ends: Moment::now() + lease, ..self.state() };
            stored
                .filter(|stored| stored.resumed == state.resumed && stored.phase == Phase::Running)
                .map(|_| state)
        };
        log.update(ours).await?.map(drop).ok_or(anyhow!(Cancelled))
    }

    pub fn store(&self) -> &Store {
        &self.session.store
    }

    pub fn state(&self) -> RunState {
        RunState { stages: self.scheduler.progress(), ..self.state.lock().unwrap().clone() }
    }

    pub fn update(&self, change: impl FnOnce(&mut RunState)) {
        change(&mut self.state.lock().unwrap());
    }

    /// Shows people a new step, with a bar if its size is known.
    pub fn begin(&self, label: &str, total: Option<u64>) {
        self.update(|state| {
            state.activity = Activity { label: label.to_owned(), total, ..Activity::default() }
        });
    }

    /// Takes the bar off the terminal for good, since it would draw over anything printed there.
    pub fn clear_bar(&self) {
        self.bar.iter().filter_map(WeakProgressBar::upgrade).for_each(|bar| bar.finish_and_clear());
    }

    pub fn advance(&self, steps: u64) {
        self.update(|state| state.activity.done += steps);
    }
}
