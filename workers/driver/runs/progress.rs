//! Shows a run's progress on standard error: a bar on a terminal, a line now and then in a log.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::io::IsTerminal;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle, WeakProgressBar};
use tagmill_flow::{LogFormat, Settings};
use tokio::time::{Instant, sleep};

use super::{Run, RunState};
use crate::text::{count, counted, span};

const TICK: Duration = Duration::from_millis(250);
/// The rate is that of the recent past, so that images which were reused at the start do not flatter it.
const RATE_WINDOW: Duration = Duration::from_secs(45);
const FIRST_LINE: Duration = Duration::from_secs(5);
const LINE_INTERVAL: Duration = Duration::from_secs(30);

pub struct Display {
    bar: Option<ProgressBar>,
    as_log: bool,
    label: String,
    /// When the count changed, and to what.
    samples: VecDeque<(Instant, u64)>,
    next_line: Instant,
}

impl Display {
    pub fn new(settings: &Settings) -> Self {
        let as_log = settings.log_format == Some(LogFormat::Json);
        let bar = (std::io::stderr().is_terminal() && !as_log)
            .then(|| ProgressBar::no_length().with_finish(ProgressFinish::AndClear));
        Self {
            bar,
            as_log,
            label: String::new(),
            samples: VecDeque::new(),
            next_line: Instant::now() + FIRST_LINE,
        }
    }

    pub fn bar(&self) -> Option<WeakProgressBar> {
        self.bar.as_ref().map(ProgressBar::downgrade)
    }

    pub async fn follow(mut self, run: &Run) -> Infallible {
        loop {
            sleep(TICK).await;
            let per_second = self.measure(&run.state());
            run.update(|state| state.activity.per_second = per_second);
            self.show(&run.state());
        }
    }

    fn measure(&mut self, state: &RunState) -> f64 {
        let (now, done) = (Instant::now(), state.activity.done);
        if self.label != state.activity.label {
            self.label.clone_from(&state.activity.label);
            self.samples.clear();
        }
        if self.samples.back().is_none_or(|&(_, before)| before != done) {
            self.samples.push_back((now, done));
        }
        while self.samples.len() > 2 && now - self.samples[0].0 > RATE_WINDOW {
            self.samples.pop_front();
        }
        let ((first_at, first), (last_at, _)) = (self.samples[0], self.samples[self.samples.len() - 1]);
        let until = if now - last_at > RATE_WINDOW { now } else { last_at };
        done.saturating_sub(first) as f64 / (until - first_at).max(TICK).as_secs_f64()
    }

    fn show(&mut self, state: &RunState) {
        let activity = &state.activity;
        if let Some(bar) = &self.bar {
            if bar.is_finished() {
                return;
            }
            let template = match activity.total {
                Some(_) => "{prefix} {bar:24} {wide_msg}",
                None if activity.label.is_empty() => "",
                None => "{prefix} {spinner} {wide_msg}",
            };
            bar.set_style(ProgressStyle::with_template(template).expect("the templates are valid"));
            bar.update(|bar| {
                bar.set_len(activity.total.unwrap_or_default());
                bar.set_pos(activity.done);
            });
            bar.set_prefix(activity.label.clone());
            bar.set_message(details(state));
        } else if Instant::now() >= self.next_line {
            self.next_line = Instant::now() + LINE_INTERVAL;
            if self.as_log {
                tracing::info!(run = state.id, "{} {}", activity.label, details(state));
            } else {
                crate::text::say(format_args!("{} {}", activity.label, details(state)));
            }
        }
    }
}

/// The count, the rate, the time left, and whatever holds the run up.
pub fn details(state: &RunState) -> String {
    let activity = &state.activity;
    let mut parts = Vec::new();
    match activity.total {
        Some(total) => parts.push(format!("{}/{}", count(activity.done), count(total))),
        None if activity.done > 0 => parts.push(count(activity.done)),
        None => {
            let tasks: u64 = state.stages.iter().map(|stage| stage.done).sum();
            parts.extend((tasks > 0).then(|| format!("{} done", counted(tasks, "task"))));
        }
    }
    parts.extend((activity.per_second > 0.0).then(|| format!("{:.1}/s", activity.per_second)));
    parts.extend(activity.time_left().map(|left| format!("{} left", span(left))));
    for stage in state.stages.iter().filter(|stage| stage.waiting > 0) {
        if stage.workers == Some(0) {
            parts.push(format!("waiting for a tagmill-{} worker", stage.stage));
        } else if stage.unsupported > 0 {
            parts.push(format!("a tagmill-{} worker is of another version", stage.stage));
        }
    }
    parts.join(", ")
}
