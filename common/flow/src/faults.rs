//! Points at which the fault tests break a process. Release builds have none.

use std::sync::LazyLock;

static ARMED: LazyLock<String> = LazyLock::new(|| std::env::var("MILL_FAULT").unwrap_or_default());

/// Whether `MILL_FAULT` is exactly `point`.
pub fn armed(point: impl FnOnce() -> String) -> bool {
    cfg!(debug_assertions) && !ARMED.is_empty() && *ARMED == point()
}

/// Stops for ever at an armed point, and says so for the test that waits to kill the process.
pub async fn stall(point: impl FnOnce() -> String) {
    if armed(point) {
        tracing::warn!("stalled at {}", *ARMED);
        std::future::pending::<()>().await;
    }
}
