//! The five workers as separate processes, with queues and a store prefix of their own.

use std::collections::BTreeMap;

use super::{Finished, Mill, Process, Servers, curl, json_lines, wait_until};

pub const STAGES: [&str; 5] = ["extract", "train", "retrieve", "match", "refine"];

pub struct Cluster {
    /// Runs commands against this cluster.
    pub mill: Mill,
    /// The prefix of its queues and of its store.
    pub name: String,
    workers: BTreeMap<&'static str, Process>,
}

impl Cluster {
    pub fn without_workers(mill: &Mill, servers: &Servers) -> Self {
        let name = format!("test-{:x}", fastrand::u64(..));
        let mill = (servers.credentials(mill, "").with("TAGMILL_STORE", format!("s3://tagmill/{name}")))
            .with("TAGMILL_QUEUE", servers.get("AMQP_URL"))
            .with("TAGMILL_QUEUE_PREFIX", &name);
        Self { mill, name, workers: BTreeMap::new() }
    }

    pub fn start(mill: &Mill, servers: &Servers) -> Self {
        let mut cluster = Self::without_workers(mill, servers);
        cluster.start_workers();
        cluster
    }

    pub fn start_workers(&mut self) {
        STAGES.into_iter().for_each(|stage| self.restart(stage, &[]));
        self.workers.values().for_each(|worker| worker.await_log("waiting for tasks"));
    }

    /// Kills the stage's worker, if it has one, and starts another with these further variables.
    pub fn restart(&mut self, stage: &'static str, variables: &[(&str, &str)]) {
        self.workers.remove(stage);
        let mill = variables.iter().fold(self.mill.clone(), |mill, (name, value)| mill.with(name, value));
        self.workers.insert(stage, mill.start_binary(&format!("tagmill-{stage}"), ""));
    }

    pub fn worker(&self, stage: &str) -> &Process {
        &self.workers[stage]
    }

    pub fn take(&mut self, stage: &str) -> Process {
        self.workers.remove(stage).unwrap()
    }

    /// Waits for `driver`, starting the extract worker again whenever it dies, as a supervisor would.
    pub fn supervise(&mut self, mut driver: Process, variables: &[(&str, &str)]) -> Finished {
        wait_until("the driver ends", || {
            if self.workers.get_mut("extract").unwrap().has_ended() {
                self.restart("extract", variables);
            }
            driver.has_ended()
        });
        driver.finish()
    }

    pub fn fetch(&self, stage: &str, path: &str) -> String {
        self.worker(stage).await_log("address");
        let log = json_lines(&self.worker(stage).log());
        curl(&[&format!("http://{}{path}", log.iter().find_map(|line| line["address"].as_str()).unwrap())])
    }

    /// The sum of a worker's series whose lines contain all of `parts`.
    pub fn metric(&self, stage: &str, parts: &[&str]) -> u64 {
        let scrape = self.fetch(stage, "/metrics");
        let series = scrape
            .lines()
            .filter(|line| !line.starts_with('#') && parts.iter().all(|part| line.contains(part)));
        series.map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap()).sum()
    }

    pub fn decoded(&self) -> u64 {
        self.metric("extract", &["tagmill_images_total", "decoded"])
    }
}
