//! The Prometheus metrics of every process. docs/operations.md lists them.

use std::sync::LazyLock;

use prometheus::{
    HistogramVec, IntCounter, IntCounterVec, IntGaugeVec, TextEncoder, exponential_buckets,
    register_histogram_vec, register_int_counter, register_int_counter_vec, register_int_gauge_vec,
};

pub type Counters = LazyLock<IntCounterVec>;

/// Registers a counter in this process's one registry.
pub fn counters(name: &str, help: &str, labels: &[&str]) -> IntCounterVec {
    register_int_counter_vec!(name, help, labels).expect("metric names are valid and distinct")
}

pub(crate) static TASKS: Counters = LazyLock::new(|| {
    counters("tagmill_tasks_total", "Deliveries that a worker finished with", &["stage", "outcome"])
});

pub(crate) static RETRIES: Counters =
    LazyLock::new(|| counters("tagmill_task_retries_total", "Attempts after a task's first", &["stage"]));

pub(crate) static DEAD_LETTERS: Counters = LazyLock::new(|| {
    counters("tagmill_dead_letters_total", "Tasks dead-lettered after their last attempt", &["stage"])
});

pub(crate) static CACHE: Counters =
    LazyLock::new(|| counters("tagmill_cache_requests_total", "Objects asked of the cache", &["result"]));

pub(crate) static STORE_RETRIES: LazyLock<IntCounter> = LazyLock::new(|| {
    register_int_counter!("tagmill_store_retries_total", "Requests to the store that were retried").unwrap()
});

pub(crate) static RUNNING: LazyLock<IntGaugeVec> = LazyLock::new(|| {
    register_int_gauge_vec!("tagmill_tasks_running", "Attempts in progress", &["stage"]).unwrap()
});

pub(crate) static CONNECTED: LazyLock<IntGaugeVec> = LazyLock::new(|| {
    register_int_gauge_vec!(
        "tagmill_queue_connected",
        "Whether the worker is consuming its queue",
        &["stage"]
    )
    .unwrap()
});

pub(crate) static TASK_SECONDS: LazyLock<HistogramVec> = LazyLock::new(|| {
    let buckets = exponential_buckets(0.005, 2.5, 14).unwrap();
    register_histogram_vec!(
        "tagmill_task_seconds",
        "How long successful attempts took",
        &["stage", "kind"],
        buckets
    )
    .unwrap()
});

/// Shows a stage's counters at zero, since a rate cannot see a counter's first step otherwise.
pub(crate) fn announce(stage: &str) {
    for outcome in ["done", "skipped", "retried", "failed", "unsupported"] {
        TASKS.with_label_values(&[stage, outcome]);
    }
    RETRIES.with_label_values(&[stage]);
    DEAD_LETTERS.with_label_values(&[stage]);
    RUNNING.with_label_values(&[stage]);
    CONNECTED.with_label_values(&[stage]);
    CACHE.with_label_values(&["hit"]);
    CACHE.with_label_values(&["miss"]);
    LazyLock::force(&STORE_RETRIES);
}

pub(crate) fn render() -> String {
    TextEncoder::new().encode_to_string(&prometheus::gather()).unwrap_or_default()
}
