//! What every process sets up, and the whole life of a worker's own process.

use std::io::IsTerminal;
use std::net::{Ipv4Addr, SocketAddr};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::{StatusCode, header};
use axum::routing::get;
use clap::{Args, FromArgMatches};
use tokio::signal::unix::{SignalKind, signal};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{Layer, fmt};

use crate::clock::Backoff;
use crate::settings::LogFormat;
use crate::{Error, Host, Overrides, Result, Settings, Stage, Store, Worker, metrics, queue};

/// Sets up logging and the thread pools. A worker logs more by default, and as JSON unless to a terminal.
pub fn start_runtime(settings: &Settings, is_worker: bool) -> Result<tokio::runtime::Runtime> {
    let level = settings.log.as_deref().unwrap_or(if is_worker { "info" } else { "warn" });
    let level: LevelFilter =
        level.parse().map_err(|_| Error::permanent("log must be off, error, warn, info, debug or trace"))?;
    let usual = if is_worker && !std::io::stderr().is_terminal() { LogFormat::Json } else { LogFormat::Text };
    let lines = fmt::layer().with_writer(std::io::stderr).with_target(false).log_internal_errors(false);
    let lines = match settings.log_format.unwrap_or(usual) {
        LogFormat::Json => lines.json().flatten_event(true).with_span_list(false).boxed(),
        LogFormat::Text => lines.boxed(),
    };
    // Only our own events: the libraries' may hold credentials.
    tracing_subscriber::registry()
        .with(lines.with_filter(Targets::new().with_target("tagmill", level)))
        .init();

    let threads = settings.threads.map_or(0, usize::from);
    rayon::ThreadPoolBuilder::new()
        .num_threads(threads)
        .stack_size(8 << 20)
        .build_global()
        .map_err(Error::permanent)?;
    tokio::runtime::Builder::new_multi_thread()
        .worker_threads(2)
        .enable_all()
        .build()
        .map_err(Error::permanent)
}

/// Serves `/metrics` and `/healthz` until the process ends.
pub async fn serve_probes(address: SocketAddr, host: Option<Arc<Host>>) -> Result<()> {
    let unusable = |error| Error::Permanent(format!("cannot listen on {address}: {error}"));
    let listener = tokio::net::TcpListener::bind(address).await.map_err(unusable)?;
    tracing::info!(address = %listener.local_addr().map_err(unusable)?, "serving /metrics and /healthz");
    // An outage is not ill health: restarting would not mend it.
    let health = move || async move {
        if host.is_none_or(|host| host.is_healthy()) {
            (StatusCode::OK, "ok\n")
        } else {
            (StatusCode::SERVICE_UNAVAILABLE, "a computation has hung\n")
        }
    };
    let scrape = || async { ([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], metrics::render()) };
    let routes = Router::new().route("/metrics", get(scrape)).route("/healthz", get(health));
    tokio::spawn(axum::serve(listener, routes).into_future());
    Ok(())
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Signal {
    Interrupt,
    Terminate,
}

/// Catches both signals from now on; the future gives the first.
pub fn next_signal() -> impl Future<Output = Signal> {
    let [mut interrupt, mut terminate] = [SignalKind::interrupt(), SignalKind::terminate()]
        .map(|kind| signal(kind).expect("these signals can be caught"));
    async move {
        tokio::select! {
            _ = interrupt.recv() => Signal::Interrupt,
            _ = terminate.recv() => Signal::Terminate,
        }
    }
}

/// The `main` of a worker's binary.
pub fn worker_main(stage: Stage, about: &'static str, build: impl FnOnce(&Settings) -> Worker) -> ExitCode {
    let command = Overrides::augment_args(clap::Command::new(format!("tagmill-{stage}")));
    let matches = command.version(env!("CARGO_PKG_VERSION")).about(about).get_matches();
    let flags = Overrides::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let fail = |error, code| {
        eprintln!("error: {error}");
        ExitCode::from(code)
    };
    let configured = Settings::load(&flags).and_then(|settings| {
        let queue =
            queue::broker(&settings)?.ok_or(Error::permanent("a worker needs --queue or TAGMILL_QUEUE"))?;
        Ok((start_runtime(&settings, true)?, queue, settings))
    });
    let (runtime, queue, settings) = match configured {
        Ok(configured) => configured,
        Err(error) => return fail(error, 2),
    };
    let served = runtime.block_on(serve_until_signal(&settings, queue, build(&settings)));
    // A stalled read must not keep the process.
    runtime.shutdown_timeout(Duration::from_millis(200));
    served.map_or_else(|error| fail(error, 1), |()| ExitCode::SUCCESS)
}

async fn serve_until_signal(settings: &Settings, queue: Arc<dyn queue::Queue>, worker: Worker) -> Result<()> {
    let store = Store::configured(settings)?;
    let host = Host::new(store.clone(), queue, settings.limits());
    let mut first_signal = std::pin::pin!(next_signal());
    serve_probes(settings.listen.unwrap_or((Ipv4Addr::LOCALHOST, 0).into()), Some(host.clone())).await?;

    let wait_for_store = async {
        let mut backoff = Backoff::reconnecting();
        loop {
            match store.check().await {
                Err(Error::Outage(cause)) => tracing::warn!("{cause}; retrying"),
                checked => return checked,
            }
            backoff.wait().await;
        }
    };
    tokio::select! {
        checked = wait_for_store => checked?,
        _ = &mut first_signal => return Ok(()),
    }

    let mut serving = tokio::spawn(host.clone().serve(worker));
    if first_signal.await == Signal::Terminate {
        tracing::info!("finishing the tasks in hand");
        host.drain();
        tokio::select! {
            _ = &mut serving => return Ok(()),
            _ = next_signal() => {}
        }
    }
    host.abandon();
    tokio::time::timeout(Duration::from_secs(2), serving).await.ok();
    Ok(())
}
