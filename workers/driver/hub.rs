//! Fetches a model's files from the Hugging Face hub into the cache that other programs share.

use std::fs::{self, File};
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use reqwest::{Client, Method, RequestBuilder, StatusCode, header, redirect};
use sha2::{Digest, Sha256};
use tagmill_flow::clock::Backoff;

use crate::runs::Run;

const MEGABYTE: u64 = 1_000_000;
const DOWNLOAD_TRIES: u32 = 5;

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn hub_home() -> PathBuf {
    let cache = variable("XDG_CACHE_HOME")
        .map_or_else(|| std::env::home_dir().unwrap_or_default().join(".cache"), PathBuf::from);
    variable("HF_HOME").map_or_else(|| cache.join("huggingface"), PathBuf::from)
}

pub struct Repository {
    name: String,
    cache: PathBuf,
}

/// What the hub says of one file.
struct Listed {
    commit: String,
    etag: String,
}

impl Repository {
    /// `None` unless `name` looks like `owner/model`.
    pub fn new(name: &str) -> Option<Self> {
        let is_part = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric())
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        let (owner, model) =
            name.split_once('/').filter(|(owner, model)| is_part(owner) && is_part(model))?;
        let root = variable("HF_HUB_CACHE").map_or_else(|| hub_home().join("hub"), PathBuf::from);
        Some(Self { name: name.to_owned(), cache: root.join(format!("models--{owner}--{model}")) })
    }

    /// The file's path in the cache, downloading it only if it is not there.
    pub async fn file(&self, run: &Run, file: &str) -> Result<PathBuf> {
        let known =
            fs::read_to_string(self.cache.join("refs/main")).ok().map(|commit| commit.trim().to_owned());
        if let Some(path) =
            known.as_ref().map(|commit| self.snapshot(commit, file)).filter(|path| path.is_file())
        {
            return Ok(path);
        }
        let offline = variable("HF_HUB_OFFLINE")
            .is_some_and(|value| ["1", "true", "yes", "on"].contains(&&*value.to_lowercase()));
        ensure!(
            !offline,
            "{file} of {} is not in {}, and HF_HUB_OFFLINE is set",
            self.name,
            self.cache.display()
        );
        // All of a model's files come from one commit.
        let fetched = self.fetch(run, known.as_deref().unwrap_or("main"), file).await;
        fetched.with_context(|| {
            format!("cannot download {file} of {} (with a copy in a folder, use --encoder FOLDER)", self.name)
        })
    }

    fn snapshot(&self, commit: &str, file: &str) -> PathBuf {
        self.cache.join("snapshots").join(commit).join(file)
    }

    async fn fetch(&self, run: &Run, revision: &str, file: &str) -> Result<PathBuf> {
        let Listed { commit, etag } = self.look_up(revision, file).await?;
        let (blob, link) = (self.cache.join("blobs").join(&etag), self.snapshot(&commit, file));
        for folder in ["blobs", "refs", &format!("snapshots/{commit}")] {
            fs::create_dir_all(self.cache.join(folder))
                .with_context(|| format!("cannot write to {}", self.cache.display()))?;
        }

        let partial_path = blob.with_extension("tagmill.incomplete");
        let mut partial = File::options().read(true).append(true).create(true).open(&partial_path)?;
        while let Err(fs::TryLockError::WouldBlock) = partial.try_lock() {
            run.begin("Waiting for another download", None);
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
        if blob.is_file() {
            fs::remove_file(&partial_path).ok();
        } else {
            let (mut tries, mut backoff) = (1, Backoff::reconnecting());
            while let Err(error) = self.download(run, &commit, file, &mut partial).await {
                if tries == DOWNLOAD_TRIES || !error.is::<reqwest::Error>() {
                    return Err(error);
                }
                tries += 1;
                backoff.wait().await;
            }
            verify(&mut partial, &partial_path, &etag)?;
            fs::rename(&partial_path, &blob)?;
        }
        if !link.is_file() {
            fs::remove_file(&link).ok();
            std::os::unix::fs::symlink(Path::new("../../blobs").join(&etag), &link)?;
        }
        fs::write(self.cache.join("refs/main"), &commit)?;
        Ok(link)
    }

    fn request(&self, method: Method, revision: &str, file: &str) -> Result<RequestBuilder> {
        let endpoint = variable("HF_ENDPOINT").unwrap_or("https://huggingface.co".into());
        // Only the hub's own answer names the commit; where it redirects to, a file server, does not.
        let stay_on_hub = redirect::Policy::custom(|next| {
            let same_host = next.previous().len() < 5 && next.previous()[0].origin() == next.url().origin();
            if same_host { next.follow() } else { next.stop() }
        });
        let redirects = if method == Method::HEAD { stay_on_hub } else { redirect::Policy::default() };
        let client =
            Client::builder().redirect(redirects).user_agent(concat!("tagmill/", env!("CARGO_PKG_VERSION")));
        let client =
            client.connect_timeout(Duration::from_secs(20)).read_timeout(Duration::from_secs(300)).build()?;
        let request = client.request(
            method,
            format!("{}/{}/resolve/{revision}/{file}", endpoint.trim_end_matches('/'), self.name),
        );
        Ok(match variable("HF_TOKEN").or_else(|| fs::read_to_string(hub_home().join("token")).ok()) {
            Some(token) => request.bearer_auth(token.trim()),
            None => request,
        })
    }

    async fn look_up(&self, revision: &str, file: &str) -> Result<Listed> {
        let answer =
            self.request(Method::HEAD, revision, file)?.send().await.map_err(reqwest::Error::without_url)?;
        let status = answer.status();
        if status.is_client_error() || status.is_server_error() {
            bail!("the hub answered {status}; check the name, and HF_TOKEN if the model is private");
        }
        // These become file names.
        let hex = |name| {
            let value = answer.headers().get(name)?.to_str().ok()?.trim_start_matches("W/").trim_matches('"');
            (!value.is_empty() && value.bytes().all(|byte| byte.is_ascii_hexdigit()))
                .then(|| value.to_owned())
        };
        let (commit, etag) = hex("x-repo-commit")
            .zip(hex("x-linked-etag").or(hex("etag")))
            .context("HF_ENDPOINT does not answer as a model hub does")?;
        Ok(Listed { commit, etag })
    }

    /// Appends what `partial` lacks.
    async fn download(&self, run: &Run, commit: &str, file: &str, partial: &mut File) -> Result<()> {
        let mut have = partial.metadata()?.len();
        let mut request = self.request(Method::GET, commit, file)?;
        if have > 0 {
            request = request.header(header::RANGE, format!("bytes={have}-"));
        }
        let answer = request.send().await.map_err(reqwest::Error::without_url)?;
        if answer.status() == StatusCode::RANGE_NOT_SATISFIABLE {
            return Ok(());
        }
        let mut answer = answer.error_for_status().map_err(reqwest::Error::without_url)?;
        if answer.status() != StatusCode::PARTIAL_CONTENT {
            partial.set_len(0)?;
            have = 0;
        }
        run.begin(
            &format!("Downloading {} (MB)", self.name),
            answer.content_length().map(|rest| (have + rest) / MEGABYTE),
        );
        while let Some(chunk) = answer.chunk().await.map_err(reqwest::Error::without_url)? {
            partial.write_all(&chunk)?;
            have += chunk.len() as u64;
            run.update(|state| state.activity.done = have / MEGABYTE);
        }
        Ok(partial.sync_all()?)
    }
}

/// A large file's ETag is its SHA-256.
fn verify(partial: &mut File, path: &Path, etag: &str) -> Result<()> {
    let mut hasher = Sha256::new();
    partial.rewind()?;
    std::io::copy(partial, &mut hasher)?;
    if etag.len() == 64 && format!("{:x}", hasher.finalize()) != etag {
        fs::remove_file(path)?;
        bail!("the download does not match its checksum; try again");
    }
    Ok(())
}
