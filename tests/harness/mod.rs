//! A folder to work in, and the binaries run inside it with no settings but the test's own.

mod cluster;
mod encoder;
pub mod photos;
mod process;
mod servers;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use cluster::{Cluster, STAGES};
pub use process::{Finished, Process};
use serde_json::Value;
pub use servers::{Servers, curl};

/// Makes `annotate` use the tiny encoder and a short word list.
pub const TINY: &str = "--encoder encoder --words words.txt --top 3";

#[derive(Clone)]
pub struct Mill {
    folder: Arc<tempfile::TempDir>,
    variables: BTreeMap<String, String>,
    /// A shell command that prepares each process.
    prelude: Option<String>,
}

impl Mill {
    /// Holds `encoder/`, `words.txt`, and `photos` generated photos in `photos/`.
    pub fn new(photos: usize) -> Self {
        let mill = Self {
            folder: Arc::new(tempfile::tempdir().unwrap()),
            variables: BTreeMap::new(),
            prelude: None,
        };
        encoder::write_tiny_siglip(&mill.path("encoder"));
        mill.write("words.txt", photos::COLOURS.map(|(name, _)| name).join("\n"));
        mill.add_photos("photos", 0..photos);
        let settings = [("STORE", "store"), ("LEASE", "3s"), ("RETRY_DELAY", "50ms")];
        let mill =
            settings.iter().fold(mill, |mill, (name, value)| mill.with(&format!("TAGMILL_{name}"), value));
        mill.with("HOME", mill.path("home").display()).with("HF_HUB_OFFLINE", "1")
    }

    /// The same folder, with one more variable.
    pub fn with(&self, name: &str, value: impl ToString) -> Self {
        let mut mill = self.clone();
        mill.variables.insert(name.into(), value.to_string());
        mill
    }

    /// Lets the binaries fetch real encoders, into the user's own cache.
    pub fn with_hub(&self) -> Self {
        let for_hub = |name: &str| {
            ["HF_", "SSL_CERT_"].iter().any(|prefix| name.starts_with(prefix))
                || ["HOME", "XDG_CACHE_HOME"].contains(&name)
                || name.to_lowercase().ends_with("_proxy")
        };
        let variables = std::env::vars().filter(|(name, _)| for_hub(name));
        variables.fold(self.with("HF_HUB_OFFLINE", ""), |mill, (name, value)| mill.with(&name, value))
    }

    /// Writes past `kilobytes` into any file fail, as they do on a full disk.
    pub fn with_room_for(&self, kilobytes: u32) -> Self {
        Self { prelude: Some(format!("trap '' XFSZ; ulimit -f {kilobytes}")), ..self.clone() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    pub fn add_photos(&self, folder: &str, numbers: impl IntoIterator<Item = usize>) {
        numbers.into_iter().for_each(|number| {
            self.write(&format!("{folder}/{}", photos::name(number)), photos::photo(number))
        });
    }

    /// Writes a labelled reference, and returns the command that trains the model `colours` on it.
    pub fn reference(&self) -> &'static str {
        let numbers = 100_000..100_048;
        self.add_photos("reference", numbers.clone());
        let rows =
            numbers.map(|number| format!("{}\t{}\n", photos::name(number), photos::words(number).join(",")));
        self.write("reference/labels.tsv", rows.collect::<String>());
        "train reference/labels.tsv --model colours --encoder encoder"
    }

    /// Starts one of the binaries. Arguments are split at spaces.
    pub fn start_binary(&self, binary: &str, arguments: &str) -> Process {
        let mut command = Command::new("bash");
        let script = format!("ulimit -c 0; {}\nexec \"$@\"", self.prelude.as_deref().unwrap_or_default());
        command
            .args(["-c", &script, "bash"])
            .arg(Path::new(env!("CARGO_BIN_EXE_tagmill")).with_file_name(binary));
        command
            .args(arguments.split_whitespace())
            .current_dir(self.path(""))
            .env_clear()
            .envs(&self.variables);
        Process::start(command.env("PATH", std::env::var_os("PATH").unwrap()))
    }

    pub fn start(&self, arguments: &str) -> Process {
        self.start_binary("tagmill", arguments)
    }

    pub fn run(&self, arguments: &str) -> Finished {
        self.start(arguments).finish()
    }

    /// The output of a command that must succeed.
    #[track_caller]
    pub fn ok(&self, arguments: &str) -> String {
        self.run(arguments).exits(0).stdout
    }

    #[track_caller]
    pub fn json(&self, arguments: &str) -> Vec<Value> {
        json_lines(&self.ok(&format!("{arguments} --json")))
    }

    #[track_caller]
    pub fn status(&self) -> Value {
        self.json("status").remove(0)
    }

    /// Waits until the latest run is live and has tasks waiting at `stage`.
    pub fn await_waiting_at(&self, stage: &str) {
        wait_until(&format!("tasks wait at {stage}"), || {
            json_lines(&self.run("status --json").stdout)
                .iter()
                .filter(|status| status["state"] == "running")
                .any(|status| {
                    status["stages"]
                        .as_array()
                        .unwrap()
                        .iter()
                        .any(|row| row["stage"] == stage && row["waiting"] != 0)
                })
        });
    }

    /// What these commands' last one prints in local mode, with a store of its own and nothing in its way.
    pub fn undisturbed(&self, commands: &[&str]) -> String {
        let fresh =
            self.with("TAGMILL_QUEUE", "").with("TAGMILL_STORE", format!("fresh-{}", fastrand::u64(..)));
        commands
            .iter()
            .map(|command| fresh.with("MILL_FAULT", "").ok(command))
            .collect::<Vec<_>>()
            .pop()
            .unwrap()
    }

    /// Every file under a folder, sorted.
    pub fn files(&self, folder: &str) -> Vec<PathBuf> {
        let (mut files, mut folders) = (Vec::new(), vec![self.path(folder)]);
        while let Some(folder) = folders.pop() {
            for path in fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path()) {
                if path.is_dir() { &mut folders } else { &mut files }.push(path);
            }
        }
        files.sort();
        files
    }
}

pub fn json_lines(text: &str) -> Vec<Value> {
    text.lines()
        .map(|line| serde_json::from_str(line).unwrap_or_else(|error| panic!("{line}: {error}")))
        .collect()
}

/// One string field of each JSON line.
pub fn column(text: &str, field: &str) -> Vec<String> {
    json_lines(text).iter().map(|line| line[field].as_str().unwrap().to_owned()).collect()
}

/// JSON lines without the row of one image.
pub fn without(output: &str, name: &str) -> String {
    output.split_inclusive('\n').filter(|line| !line.contains(name)).collect()
}

/// The deadline only turns a hang into a failure.
#[track_caller]
pub fn wait_until(what: &str, mut happened: impl FnMut() -> bool) {
    let give_up = Instant::now() + Duration::from_secs(120);
    while !happened() {
        assert!(Instant::now() < give_up, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}
