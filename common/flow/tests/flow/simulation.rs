//! The real scheduler, worker loop and `gc` in simulated time: messages are lost, repeated and reordered, the
//! store drops requests and answers, and workers, drivers and `gc` crash at any step.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use futures::future::try_join_all;
use serde::{Deserialize, Serialize};
use tagmill_flow::{
    Context, Divisible, Error, Host, Limits, Ref, Result, Scheduler, Stage, Store, Stored, Task, Worker, gc,
};
use tokio::sync::Notify;
use tokio::time::timeout;

use crate::unreliable::{UnreliableQueue, UnreliableStore, chance, dawdle};

const LIMITS: Limits = Limits {
    slots: 2,
    attempts: 5,
    task_deadline: Duration::from_secs(60),
    outage_deadline: Duration::from_secs(60),
    retry_delay: Duration::from_millis(300),
    lease: Duration::from_secs(8),
};
/// Fewer than it takes to split a batch and then blame an innocent part of it.
const WORKER_CRASHES: u32 = 3;

#[derive(Serialize, Deserialize)]
struct Numbers(Vec<u64>);

impl Stored for Numbers {
    const KIND: &'static str = "numbers";
}

#[derive(Clone, Serialize, Deserialize)]
struct Square(Vec<u64>);

impl Task for Square {
    const STAGE: Stage = "square";
    const KIND: &'static str = "square";
    const VERSION: u32 = 1;
    type Output = Numbers;
}

impl Divisible for Square {
    fn parts(&self) -> Vec<Self> {
        self.0.iter().map(|&item| Self(vec![item])).collect()
    }
}

#[derive(Serialize, Deserialize)]
struct Shift {
    numbers: Ref<Numbers>,
    by: Ref<Numbers>,
}

impl Task for Shift {
    const STAGE: Stage = "shift";
    const KIND: &'static str = "shift";
    const VERSION: u32 = 1;
    type Output = Numbers;
}

/// Each item's square plus one, or `None` if it was blamed for a crash.
type Outcomes = BTreeMap<u64, Option<u64>>;

async fn plan(scheduler: &Scheduler, items: &[u64]) -> Result<Vec<(u64, Option<u64>)>> {
    let by = scheduler.put(&Numbers(vec![1])).await?;
    let batches = items.chunks(3).map(|batch| async move {
        let mut outcomes = Vec::new();
        for (Square(items), squared) in scheduler.run_batch(Square(batch.to_vec()), None, false).await? {
            match squared {
                Ok(done) => {
                    let shifted =
                        scheduler.get(scheduler.run(Shift { numbers: done.output, by }).await?).await?;
                    outcomes.extend(items.into_iter().zip(shifted.0.iter().copied().map(Some)));
                }
                Err(failure) => {
                    assert!(failure.crashed && failure.attempts >= 2 && items.len() == 1, "{failure}");
                    outcomes.push((items[0], None));
                }
            }
        }
        Result::<_>::Ok(outcomes)
    });
    Ok(try_join_all(batches).await?.concat())
}

#[derive(Clone)]
struct World {
    backend: Arc<UnreliableStore>,
    queue: Arc<UnreliableQueue>,
    poison: Option<u64>,
    crashes_left: Arc<AtomicU32>,
    outages_left: Arc<AtomicU32>,
    /// The runs whose pins `gc` honours.
    live_run: Arc<AtomicU32>,
    run_ended: Arc<Notify>,
}

fn spend(budget: &AtomicU32) -> bool {
    budget.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok()
}

impl World {
    /// With no cache, as a new process has.
    fn store(&self) -> Store {
        Store::new(self.backend.clone(), "simulated", LIMITS.outage_deadline, 0)
    }

    fn worker(&self, stage: Stage, death: Arc<Notify>) -> Worker {
        let world = self.clone();
        let square = move |_, Square(items): Square| {
            let (world, death) = (world.clone(), death.clone());
            async move {
                dawdle(3000).await;
                if world.poison.is_some_and(|poison| items.contains(&poison)) {
                    death.notify_one();
                    std::future::pending::<()>().await;
                }
                if chance(4) && spend(&world.outages_left) {
                    return Err(Error::outage("the source is down"));
                }
                Ok(Numbers(items.iter().map(|item| item * item).collect()))
            }
        };
        let shift = |context: Context, task: Shift| async move {
            let by = context.get(task.by).await?.0[0];
            Ok(Numbers(context.get(task.numbers).await?.0.iter().map(|number| number + by).collect()))
        };
        if stage == Square::STAGE {
            Worker::new(stage).handle(square)
        } else {
            Worker::new(stage).handle(shift)
        }
    }

    /// Keeps a worker going. Dropping its future is its crash.
    async fn supervise(self, stage: Stage) {
        loop {
            let death = Arc::new(Notify::new());
            let bad_luck = async {
                dawdle(8000).await;
                // The poison already brings its batch-mates close to being blamed.
                if self.poison.is_some() && stage == Square::STAGE || !spend(&self.crashes_left) {
                    std::future::pending::<()>().await;
                }
            };
            tokio::select! {
                biased;
                () = death.notified() => {}
                () = bad_luck => {}
                () = Host::new(self.store(), self.queue.clone(), LIMITS).serve(self.worker(stage, death.clone())) => {}
            }
            dawdle(2000).await;
        }
    }

    async fn collect_garbage(self) {
        let store = self.store();
        let roots = || async { gc::pinned_by(&store, &self.live_run.load(Relaxed).to_string()).await };
        loop {
            let life = Duration::from_millis(if chance(5) { fastrand::u64(..1500) } else { 600_000 });
            if let Ok(collected) = timeout(life, gc::collect(&store, roots, false)).await {
                collected.unwrap();
            }
            timeout(Duration::from_millis(fastrand::u64(..20_000)), self.run_ended.notified()).await.ok();
        }
    }

    /// Runs the plan to its end, through drivers that crash and keep nothing.
    async fn drive(&self, items: &[u64]) -> Vec<(u64, Option<u64>)> {
        let run = (self.live_run.fetch_add(1, Relaxed) + 1).to_string();
        // The new run starts at some step of the collection of the last one's objects.
        self.run_ended.notify_one();
        dawdle(1000).await;
        let lives =
            (0..fastrand::u32(..3)).map(|_| fastrand::u64(..6000)).chain([3_600_000]).collect::<Vec<_>>();
        for life in lives.into_iter().map(Duration::from_millis) {
            let driver = async {
                plan(&Scheduler::start(self.store(), self.queue.clone(), LIMITS, &run).await?, items).await
            };
            if let Ok(outcomes) = timeout(life, driver).await {
                return outcomes.unwrap();
            }
        }
        panic!("the run hung");
    }
}

fn world(poison: Option<u64>) -> World {
    let budget = |count| Arc::new(AtomicU32::new(count));
    World {
        backend: Arc::default(),
        queue: Arc::default(),
        poison,
        crashes_left: budget(WORKER_CRASHES),
        outages_left: budget(3),
        live_run: budget(0),
        run_ended: Arc::default(),
    }
}

/// Returns how often a driver republished.
async fn simulate() -> u32 {
    let items: Vec<u64> = (0..fastrand::u64(1..10)).collect();
    let world = world(chance(4).then(|| fastrand::u64(..items.len() as u64)));
    for stage in [Square::STAGE, Square::STAGE, Shift::STAGE] {
        tokio::spawn(world.clone().supervise(stage));
    }
    let expected: Outcomes =
        items.iter().map(|&item| (item, (world.poison != Some(item)).then_some(item * item + 1))).collect();

    // To gc, all that the first run made is garbage, just as the second comes to reuse it.
    let collector = tokio::spawn(world.clone().collect_garbage());
    for _ in 0..2 {
        let outcomes = world.drive(&items).await;
        assert_eq!((outcomes.len(), outcomes.into_iter().collect()), (items.len(), expected.clone()));
    }
    assert!(!collector.is_finished(), "gc failed");
    let watch = world.queue.watch.lock().unwrap();
    assert_eq!(watch.republished_to_a_backlog, 0);
    watch.republished
}

fn simulated<T>(seed: u64, world: impl Future<Output = T>) -> T {
    fastrand::seed(seed);
    tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build()
        .unwrap()
        .block_on(world)
}

#[test]
fn every_item_ends_right_over_a_thousand_seeds() {
    let run = |seed| {
        std::panic::catch_unwind(|| simulated(seed, simulate()))
            .unwrap_or_else(|_| panic!("with seed {seed}"))
    };
    assert!((0..1000).map(run).sum::<u32>() > 500, "hardly any message was lost");
}

#[test]
fn only_a_window_of_tasks_is_published() {
    simulated(1, async {
        let (world, items) = (world(None), (0..300).collect::<Vec<_>>());
        let scheduler = Scheduler::start(world.store(), world.queue.clone(), LIMITS, "run").await.unwrap();
        assert!(timeout(Duration::from_secs(600), plan(&scheduler, &items)).await.is_err());
        assert_eq!(world.queue.watch.lock().unwrap().tasks_published(), 6);
    });
}
