//! RabbitMQ and S3: the pair that all tests share, or a test's own to break.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use super::Mill;

pub struct Servers {
    folder: tempfile::TempDir,
    own: Vec<&'static str>,
    variables: BTreeMap<String, String>,
}

impl Servers {
    pub fn shared() -> Self {
        Self::with_own(&[])
    }

    /// Starts these kinds of server, as `scripts/servers` names them, in place of the shared ones.
    pub fn with_own(kinds: &[&'static str]) -> Self {
        let mut servers = Self {
            folder: tempfile::tempdir().unwrap(),
            own: kinds.to_vec(),
            variables: std::env::vars().collect(),
        };
        kinds.iter().for_each(|kind| servers.control(&format!("start {kind}")));
        let written = std::fs::read_to_string(servers.folder.path().join("env")).unwrap_or_default();
        let written = written.lines().filter_map(|line| line.split_once('='));
        servers.variables.extend(written.map(|(name, value)| (name.to_owned(), value.to_owned())));
        servers
    }

    pub fn control(&self, action: &str) {
        let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("scripts/servers");
        assert!(
            Command::new(script).args(action.split(' ')).arg(self.folder.path()).status().unwrap().success(),
            "{action}"
        );
    }

    pub fn get(&self, name: &str) -> &str {
        self.variables
            .get(&format!("MILL_{name}"))
            .expect("this test needs the servers that scripts/test starts")
    }

    /// Gives `mill` the S3 server's address and keys, in variables that start with `prefix`.
    pub fn credentials(&self, mill: &Mill, prefix: &str) -> Mill {
        let names = [
            ("ENDPOINT_URL", "S3_ENDPOINT"),
            ("ACCESS_KEY_ID", "S3_KEY"),
            ("SECRET_ACCESS_KEY", "S3_SECRET"),
        ];
        names
            .iter()
            .fold(mill.clone(), |mill, (aws, ours)| mill.with(&format!("{prefix}AWS_{aws}"), self.get(ours)))
    }

    /// A signed request for a key in the bucket `tagmill`.
    pub fn s3(&self, key: &str, options: &[&str]) -> String {
        let (user, url) = (
            format!("{}:{}", self.get("S3_KEY"), self.get("S3_SECRET")),
            format!("{}/tagmill/{key}", self.get("S3_ENDPOINT")),
        );
        let signed = [
            "--aws-sigv4",
            "aws:amz:us-east-1:s3",
            "--user",
            &user,
            "--header",
            "x-amz-content-sha256: UNSIGNED-PAYLOAD",
            &url,
        ];
        curl(&[&signed, options].concat())
    }

    /// Uploads the photos with these numbers from `photos/` to `prefix`.
    pub fn upload(&self, mill: &Mill, prefix: &str, numbers: impl IntoIterator<Item = usize>) {
        for name in numbers.into_iter().map(super::photos::name) {
            self.s3(
                &format!("{prefix}/{name}"),
                &["--upload-file", mill.path(&format!("photos/{name}")).to_str().unwrap()],
            );
        }
    }
}

impl Drop for Servers {
    fn drop(&mut self) {
        self.own.iter().for_each(|kind| self.control(&format!("kill {kind}")));
    }
}

pub fn curl(arguments: &[&str]) -> String {
    let answer = Command::new("curl")
        .args(["--disable", "--silent", "--show-error", "--fail", "--noproxy", "*"])
        .args(arguments)
        .output()
        .unwrap();
    assert!(answer.status.success(), "{}", String::from_utf8_lossy(&answer.stderr));
    String::from_utf8(answer.stdout).unwrap()
}
