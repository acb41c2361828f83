//! Settings that the driver and the workers share: a flag beats a variable, which beats the file.

use std::net::SocketAddr;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;

use config::{Config, ConfigError, Environment, File, FileFormat};
use serde::{Deserialize, Deserializer, de};

use crate::{Error, Result};

const FILE_NAME: &str = "tagmill.toml";

/// The settings that have flags.
#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Settings")]
pub struct Overrides {
    /// A folder or s3://bucket/prefix for models, features and runs [default: your data folder]
    #[arg(long, global = true)]
    pub store: Option<String>,
    /// An amqp:// or amqps:// address [default: run the workers in this process]
    #[arg(long, global = true)]
    pub queue: Option<String>,
    /// Where to serve /metrics and /healthz [default for a worker: a free port on loopback]
    #[arg(long, global = true, value_name = "ADDR")]
    pub listen: Option<SocketAddr>,
    /// The settings file [default: tagmill.toml here, or in your configuration folder]
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum LogFormat {
    Text,
    Json,
}

// No `Debug`: the queue's address holds a password.
#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub store: String,
    pub queue: Option<String>,
    pub queue_prefix: String,
    pub listen: Option<SocketAddr>,
    pub log: Option<String>,
    pub log_format: Option<LogFormat>,
    pub threads: Option<NonZeroUsize>,
    pub cache_mb: usize,
    pub instance_credentials: bool,
    slots: NonZeroUsize,
    attempts: NonZeroU32,
    #[serde(deserialize_with = "duration")]
    task_deadline: Duration,
    #[serde(deserialize_with = "duration")]
    outage_deadline: Duration,
    #[serde(deserialize_with = "duration")]
    retry_delay: Duration,
    #[serde(deserialize_with = "duration")]
    lease: Duration,
}

/// How long to wait, and how often to try.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Tasks that a worker holds at once.
    pub slots: usize,
    pub attempts: u32,
    pub task_deadline: Duration,
    /// How long a request to the store or the broker is retried.
    pub outage_deadline: Duration,
    /// The pause after a task's first failed attempt; each later one is three times as long.
    pub retry_delay: Duration,
    /// A process that has been silent in the store for this long counts as dead.
    pub lease: Duration,
}

impl Limits {
    /// How often a live process renews its lease.
    pub fn heartbeat(&self) -> Duration {
        self.lease / 4
    }
}

impl Default for Settings {
    fn default() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self {
            store: dirs::data_dir()
                .map(|data| data.join("tagmill").display().to_string())
                .unwrap_or_default(),
            queue: None,
            queue_prefix: "tagmill".into(),
            listen: None,
            log: None,
            log_format: None,
            threads: None,
            cache_mb: 512,
            instance_credentials: false,
            // One to compute while another reads; more where one batch cannot fill the cores.
            slots: NonZeroUsize::MIN.saturating_add(1 + (cores / 32).min(3)),
            attempts: NonZeroU32::MIN.saturating_add(4),
            task_deadline: Duration::from_secs(600),
            outage_deadline: Duration::from_secs(300),
            retry_delay: Duration::from_secs(3),
            lease: Duration::from_secs(15),
        }
    }
}

impl Settings {
    pub fn load(flags: &Overrides) -> Result<Self> {
        let usual = [
            Some(PathBuf::from(FILE_NAME)),
            dirs::config_dir().map(|dir| dir.join("tagmill").join(FILE_NAME)),
        ];
        let file = (flags.config.clone().or_else(|| std::env::var_os("TAGMILL_CONFIG").map(PathBuf::from)))
            .or_else(|| usual.into_iter().flatten().find(|path| path.is_file()));
        let variables = environment()
            .filter(|(name, _)| name != "TAGMILL_CONFIG" && !crate::s3::is_role_variable(name))
            .collect();
        Self::merge(file, variables, flags).map_err(|error| {
            // A parse error goes on to quote its line, which may hold the queue's password.
            let text = error.to_string();
            let cause = text.lines().next().unwrap_or_default().replace("unknown field", "unknown setting");
            Error::Permanent(format!("in {FILE_NAME} or a TAGMILL_ variable: {cause}"))
        })
    }

    fn merge(
        file: Option<PathBuf>,
        variables: config::Map<String, String>,
        flags: &Overrides,
    ) -> Result<Self, ConfigError> {
        let mut sources = Config::builder();
        if let Some(path) = file {
            sources = sources.add_source(File::from(path).format(FileFormat::Toml));
        }
        let mut settings: Self = sources
            .add_source(Environment::with_prefix("TAGMILL").ignore_empty(true).source(Some(variables)))
            .set_override_option("store", flags.store.clone())?
            .set_override_option("queue", flags.queue.clone())?
            .build()?
            .try_deserialize()?;
        settings.listen = flags.listen.or(settings.listen);
        settings.queue.take_if(|address| address.is_empty());
        Ok(settings)
    }

    pub fn limits(&self) -> Limits {
        let Self { task_deadline, outage_deadline, retry_delay, lease, .. } = *self;
        let (slots, attempts) = (self.slots.get(), self.attempts.get());
        Limits { slots, attempts, task_deadline, outage_deadline, retry_delay, lease }
    }
}

/// The variables that are text; `std::env::vars` panics on any other.
pub(crate) fn environment() -> impl Iterator<Item = (String, String)> {
    std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
}

fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    let allowed = Duration::from_millis(1)..Duration::from_secs(365 * 86_400);
    let parsed = humantime::parse_duration(&String::deserialize(deserializer)?).ok();
    parsed
        .filter(|time| allowed.contains(time))
        .ok_or_else(|| de::Error::custom("expected a time such as 30s or 5m"))
}
