//! The flags of `train` that fetch reference images.

use reqwest::Url;
use tagmill_schema::search::{MAX_RESULTS, Provider};

use crate::Usage;
use crate::learning::Fetching;

const OPENVERSE: &str = "https://api.openverse.org/";

#[derive(Clone, Copy, clap::ValueEnum)]
enum Service {
    /// Openly licensed images. Credentials, if any, go in OPENVERSE_CLIENT_ID and OPENVERSE_CLIENT_SECRET
    Openverse,
    /// A SearXNG instance, at --search-url
    Searxng,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Image search")]
pub struct SearchOptions {
    /// Send each of --words to this service, and learn from the images that it finds
    #[arg(long, value_name = "PROVIDER", requires = "words", ignore_case = true)]
    search: Option<Service>,
    /// Where the service is [default for Openverse: https://api.openverse.org]
    #[arg(long, value_name = "URL", requires = "search")]
    search_url: Option<String>,
    /// How many results to take for each word, at most 240
    #[arg(long, value_name = "N", requires = "search", default_value_t = 100,
        value_parser = clap::value_parser!(u32).range(1..=i64::from(MAX_RESULTS)))]
    search_results: u32,
    /// Results are kept and reused; another number here searches afresh
    #[arg(long, value_name = "N", requires = "search", default_value_t = 1)]
    search_round: u32,
    /// Follow results' links to private addresses too, and through a proxy
    #[arg(long, requires = "search")]
    allow_private_links: bool,
}

impl SearchOptions {
    pub fn is_wanted(&self) -> bool {
        self.search.is_some()
    }

    pub fn fetching(&self) -> Result<Option<Fetching>, Usage> {
        let provider = match (self.search, self.search_url.as_deref()) {
            (None, _) => return Ok(None),
            (Some(Service::Openverse), url) => Provider::Openverse(base(url.unwrap_or(OPENVERSE), "/v1")?),
            (Some(Service::Searxng), Some(url)) => Provider::Searxng(base(url, "/search")?),
            (Some(Service::Searxng), None) => {
                return Err(Usage("--search searxng needs --search-url".into()));
            }
        };
        let (results, allow_private, round) =
            (self.search_results, self.allow_private_links, self.search_round);
        Ok(Some(Fetching { provider, results, allow_private, round }))
    }
}

/// The address without the `path` that requests add. It is stored, so it must hold no secret.
fn base(address: &str, path: &str) -> Result<String, Usage> {
    let url = Url::parse(address).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or(Usage("--search-url must start with http:// or https://".into()))?;
    if !url.username().is_empty() || url.password().is_some() || url.query().or(url.fragment()).is_some() {
        return Err(Usage("--search-url takes no user name, password or query".into()));
    }
    Ok(format!("{}/", url.as_str().trim_end_matches('/').trim_end_matches(path)))
}
