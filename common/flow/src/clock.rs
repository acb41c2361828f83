//! Time as it is stored, and waiting between retries.

use std::fmt;
use std::ops::Add;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

/// Microseconds since 1970, UTC.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Moment(u64);

impl Moment {
    /// The wall clock, shifted by as much as tokio's is: by nothing, except in a simulation.
    pub fn now() -> Self {
        let (simulated, real) = (tokio::time::Instant::now().into_std(), std::time::Instant::now());
        let wall = SystemTime::now() + simulated.saturating_duration_since(real)
            - real.saturating_duration_since(simulated);
        Self(wall.duration_since(UNIX_EPOCH).unwrap_or_default().as_micros() as u64)
    }

    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_micros(self.0.saturating_sub(earlier.0))
    }

    pub fn has_passed(self) -> bool {
        self <= Self::now()
    }
}

impl Add<Duration> for Moment {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0 + duration.as_micros() as u64)
    }
}

impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_micros(self.0)).to_string())
    }
}

/// Pauses that double up to a ceiling, jittered so that many processes do not retry together.
pub struct Backoff {
    next: Duration,
    longest: Duration,
}

impl Backoff {
    pub fn new(first: Duration, longest: Duration) -> Self {
        Self { next: first, longest }
    }

    /// For a server that has just stopped answering.
    pub fn reconnecting() -> Self {
        Self::new(Duration::from_millis(100), Duration::from_secs(5))
    }

    pub fn pause(&mut self) -> Duration {
        let pause = self.next.mul_f64(1.0 + fastrand::f64() / 4.0);
        self.next = self.longest.min(self.next * 2);
        pause
    }

    pub async fn wait(&mut self) {
        tokio::time::sleep(self.pause()).await;
    }
}
