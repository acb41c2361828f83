//! `tagmill doctor`

use std::ffi::{OsStr, OsString};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use futures::future::join_all;
use serde_json::json;
use tagmill_corpus::source::{Filter, Source};
use tagmill_flow::queue::{self, Queue};
use tagmill_flow::{Scheduler, Settings, Stage, Store};
use tagmill_schema::stage;
use tokio::time::timeout;

use crate::text::{counted, print, print_json, printable};
use crate::{extraction, session, workers};

/// A busy worker answers only after the tasks ahead in its queue.
const PATIENCE: Duration = Duration::from_secs(30);

/// Check the store, the broker, the credentials and the workers, and say what to fix
#[derive(clap::Args)]
pub struct Doctor {
    /// Also check that these images can be read, here and by the workers
    images: Option<OsString>,
    /// Print one JSON line per check
    #[arg(long)]
    json: bool,
}

struct Report {
    json: bool,
    healthy: bool,
}

impl Report {
    /// Whether the check passed.
    fn note(&mut self, check: &str, outcome: Result<String>) -> Result<bool> {
        let passed = outcome.is_ok();
        let detail = outcome.unwrap_or_else(|error| format!("{error:#}"));
        self.healthy &= passed;
        if self.json {
            print_json(&json!({ "check": check, "ok": passed, "detail": detail }))?;
        } else {
            print(format_args!("{}  {check}: {}", if passed { "ok  " } else { "FAIL" }, printable(&detail)))?;
        }
        Ok(passed)
    }
}

impl Doctor {
    pub async fn run(self, settings: Settings) -> Result<ExitCode> {
        let mut report = Report { json: self.json, healthy: true };
        let store = Store::configured(&settings);
        let store = report.note("store", check_store(store.clone()).await)?.then_some(store.ok()).flatten();
        let broker = queue::broker(&settings);
        let broker = report
            .note("broker", check_broker(broker.clone()).await)?
            .then_some(broker.ok())
            .flatten()
            .flatten();

        let mut scheduler = None;
        if let Some((store, broker)) = store.zip(broker) {
            let scheduler = scheduler.insert(
                Scheduler::start(
                    store,
                    broker.clone(),
                    settings.limits(),
                    &format!("doctor-{:x}", fastrand::u64(..)),
                )
                .await?,
            );
            let checks =
                join_all(stage::ALL.map(|stage| check_workers(&settings, scheduler, &*broker, stage))).await;
            for (stage, outcome) in stage::ALL.iter().zip(checks) {
                report.note(&format!("{stage} workers"), outcome)?;
            }
        }
        if let Some(images) = &self.images {
            report.note("source", check_source(&settings, images, scheduler.as_ref()).await)?;
        }
        Ok(if report.healthy { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

async fn check_store(store: tagmill_flow::Result<Store>) -> Result<String> {
    let store = store?;
    store.check().await?;
    store.check_create_only().await?;
    store.folders(crate::runs::FOLDER).await?;
    Ok(format!("{} can be read, listed and written, and honours create-only writes", store.address()))
}

async fn check_broker(broker: tagmill_flow::Result<Option<Arc<dyn Queue>>>) -> Result<String> {
    let Some(broker) = broker? else {
        return Ok("none is set, so commands run the workers themselves".into());
    };
    match broker.dead_letters().await {
        Ok(0) => Ok("connected".into()),
        Ok(dead) => Ok(format!(
            "connected; it holds {}, which `tagmill failed` explains",
            counted(dead.into(), "dead letter")
        )),
        Err(error) => {
            bail!("{error}. Check that RabbitMQ is up, and the host, user, password and vhost in --queue")
        }
    }
}

async fn check_workers(
    settings: &Settings,
    scheduler: &Scheduler,
    broker: &dyn Queue,
    stage: Stage,
) -> Result<String> {
    let connected = broker.depth(stage).await?.workers;
    ensure!(connected > 0, "none is connected; start tagmill-{stage} with the same --queue and --store");
    let answer = timeout(PATIENCE, scheduler.ping(stage)).await;
    let abilities = answer
        .ok()
        .with_context(|| format!("{connected} connected, but none answered in time; see their logs"))??;
    ensure!(
        *abilities == workers::build(stage, settings).abilities(),
        "one is of another version; run {} everywhere",
        env!("CARGO_PKG_VERSION")
    );
    Ok(format!("{connected} connected; one answered, with this store and this version"))
}

async fn check_source(settings: &Settings, images: &OsStr, scheduler: Option<&Scheduler>) -> Result<String> {
    let (source, volumes) = (Source::resolve(images, Filter::default())?, session::sources(settings));
    source.reachable(&volumes).await?;
    let entries = source.list(&volumes).next_chunk().await?.unwrap_or_default();
    let first = entries.first().with_context(|| format!("there are no images in {source}"))?;
    volumes.head(first).await.with_context(|| format!("cannot read {}", first.locator))?;
    let Some(scheduler) = scheduler else { return Ok(format!("{source} can be listed and read here")) };
    timeout(PATIENCE, extraction::probe(scheduler, &volumes, &entries))
        .await
        .ok()
        .context("no extract worker answered")??;
    Ok(format!("{source} can be listed here, and read by an extract worker"))
}
