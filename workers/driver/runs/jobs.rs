//! A job is the series of runs over one source. This is also where a `RUN` argument finds its run.

use anyhow::{Context, Result, bail};
use futures::{Stream, StreamExt, TryStreamExt, future, stream};
use serde::{Deserialize, Serialize};
use tagmill_corpus::source::Source;
use tagmill_flow::{Id, Log, Store, Stored, object};

use super::{Phase, RunState, state};

const FOLDER: &str = "jobs";
const PARALLEL_READS: usize = 16;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Job {
    /// Two folders of the same name are two jobs.
    pub key: Id,
    pub name: String,
}

#[derive(Serialize, Deserialize)]
struct Started {
    run: String,
}

impl Stored for Started {
    const KIND: &'static str = "job";
}

impl Job {
    pub fn named(name: impl Into<String>) -> Self {
        let name = name.into();
        Self { key: object::digest(&("named", &name)), name }
    }

    pub fn over(source: &Source) -> Self {
        Self { key: object::digest(&("source", source)), name: source.label() }
    }

    fn log(&self, store: &Store) -> Log<Started> {
        Log::new(store, format!("{FOLDER}/{}", self.key)).tolerant()
    }

    pub(super) async fn add_run(&self, store: &Store, run: &str) -> Result<()> {
        Ok(self.log(store).push(&Started { run: run.to_owned() }).await?)
    }

    /// The last run that finished and whose results can be read.
    pub async fn last_finished(
        &self,
        store: &Store,
        is_damaged: impl Fn(Id) -> bool,
    ) -> Result<Option<RunState>> {
        let usable = |run: &RunState| {
            run.phase == Phase::Finished && run.results.is_some_and(|results| !is_damaged(results.id()))
        };
        newest(store, self.log(store), usable).await
    }
}

async fn newest(
    store: &Store,
    job: Log<Started>,
    wanted: impl Fn(&RunState) -> bool,
) -> Result<Option<RunState>> {
    for number in (1..=job.last_number().await?).rev() {
        if let Some(Started { run }) = job.entry(number).await?
            && let Some(run) = RunState::read(store, &run).await?.filter(&wanted)
        {
            return Ok(Some(run));
        }
    }
    Ok(None)
}

/// Every run, newest first to within a second.
pub async fn all_runs(store: &Store) -> Result<impl Stream<Item = tagmill_flow::Result<RunState>>> {
    let folders = store.folders(state::FOLDER).await?;
    let reads = stream::iter(folders.into_iter().rev())
        .map(move |folder| async move { RunState::read(store, &folder[state::FOLDER.len() + 1..]).await });
    Ok(reads.buffered(PARALLEL_READS).try_filter_map(future::ok))
}

/// The runs that a `RUN` argument could mean, newest first: the one with that id, or else the latest that
/// `suits` of each job of that name, or of any name.
pub async fn candidates(
    store: &Store,
    run: Option<&str>,
    suits: impl Fn(&RunState) -> bool,
) -> Result<Vec<RunState>> {
    let is_id = |id: &&str| !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
    if let Some(id) = run.filter(is_id)
        && let Some(state) = RunState::read(store, id).await?
    {
        return Ok(vec![state]);
    }
    let jobs = stream::iter(store.folders(FOLDER).await?);
    let latest =
        jobs.map(|folder| newest(store, Log::new(store, folder).tolerant(), &suits)).buffered(PARALLEL_READS);
    let mut latest: Vec<RunState> = latest.try_filter_map(future::ok).try_collect().await?;
    latest.retain(|state| run.is_none_or(|name| state.job.name == name.trim_end_matches('/')));
    latest.sort_by_key(|state| std::cmp::Reverse(state.started));
    if latest.is_empty() {
        let name = run.with_context(|| format!("there is no such run yet in {}", store.address()))?;
        bail!("there is no such run or job as {name:?} in {}; `tagmill runs` lists them", store.address());
    }
    Ok(latest)
}

/// The run that a command which only reads should show.
pub async fn latest(store: &Store, run: Option<&str>) -> Result<RunState> {
    Ok(candidates(store, run, |_| true).await?.remove(0))
}

/// The run that a command should change: never a guess.
pub fn only(mut runs: Vec<RunState>) -> Result<Option<RunState>> {
    if runs.len() > 1 {
        let lines: String =
            runs.iter().map(|run| format!("\n  {}  {}", run.id, run.job.name.escape_debug())).collect();
        return Err(
            crate::Usage(format!("several jobs could be meant; name one of these runs:{lines}")).into()
        );
    }
    Ok(runs.pop())
}
