//! Asks a search service for a page of results, waiting out its limits and its hiccups.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use reqwest::{Client, RequestBuilder, StatusCode, Url, redirect};
use serde::de::DeserializeOwned;
use tagmill_schema::search::{Hit, Provider};

use super::http;

const MAX_ANSWER_BYTES: usize = 8 << 20;
const ATTEMPTS: u32 = 4;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
/// Long enough for a limit by the minute. One by the day ends the run instead.
const PATIENCE: Duration = Duration::from_secs(90);

#[derive(Default)]
pub struct Page {
    pub hits: Vec<Hit>,
    pub is_last: bool,
    pub trouble: Option<String>,
}

pub struct Service {
    pub client: Client,
    name: &'static str,
    base: Url,
}

impl Service {
    pub fn new(provider: &Provider) -> Result<Self> {
        let (name, base) = match provider {
            Provider::Openverse(base) => ("Openverse", base),
            Provider::Searxng(base) => ("SearXNG", base),
        };
        // A redirect could carry credentials to another host.
        let client = http::client().redirect(redirect::Policy::none()).build()?;
        Ok(Self { client, name, base: Url::parse(base)? })
    }

    /// A path of the service, or a link in its results.
    pub fn url(&self, link: &str) -> Result<Url> {
        Ok(self.base.join(link)?)
    }

    /// The answer, or the status of a refusal that trying again would not change.
    pub async fn ask<T: DeserializeOwned>(
        &self,
        request: impl Fn() -> RequestBuilder,
    ) -> Result<Result<T, StatusCode>> {
        let mut attempt = 0;
        loop {
            let (mut pause, sent) = (FIRST_PAUSE * 3u32.pow(attempt), request().send().await);
            let problem = match sent {
                Ok(response) if response.status().is_success() => {
                    match http::body(response, MAX_ANSWER_BYTES).await {
                        Ok(body) => return self.parse(body).map(Ok),
                        Err(error) => anyhow!(error.without_url()),
                    }
                }
                Ok(response) => {
                    let status = response.status();
                    if !status.is_server_error() && status != StatusCode::TOO_MANY_REQUESTS {
                        return Ok(Err(status));
                    }
                    pause = http::retry_after(response.headers()).unwrap_or(pause);
                    anyhow!("it answered {status}")
                }
                Err(error) => anyhow!(error.without_url()),
            };
            attempt += 1;
            if pause > PATIENCE {
                bail!("{self} asks for a pause of {} minutes: {problem}", pause.as_secs().div_ceil(60));
            } else if attempt == ATTEMPTS {
                bail!("{self} is not answering searches: {}", problem.root_cause());
            }
            tokio::time::sleep(pause).await;
        }
    }

    fn parse<T: DeserializeOwned>(&self, body: Option<Vec<u8>>) -> Result<T> {
        let body =
            body.with_context(|| format!("{self} sent an answer of over {} MiB", MAX_ANSWER_BYTES >> 20))?;
        serde_json::from_slice(&body).map_err(|error| {
            anyhow!("{self} did not answer in its JSON format (line {}); check --search-url", error.line())
        })
    }

    pub fn refused(&self, status: StatusCode) -> anyhow::Error {
        anyhow!("{self} answered {status}; check --search-url")
    }
}

impl std::fmt::Display for Service {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} at {}", self.name, self.base)
    }
}

/// A word as a query. Both services read marks at the start of a term as commands, such as `!bang` and `-not`.
pub fn query(word: &str) -> String {
    let terms =
        word.split_whitespace().map(|term| term.trim_start_matches(|c: char| c.is_ascii_punctuation()));
    terms.filter(|term| !term.is_empty()).collect::<Vec<_>>().join(" ")
}
