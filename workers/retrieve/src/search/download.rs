//! Fetches the image behind a search result, within limits on address, size and time.

use std::error::Error;
use std::time::Duration;

use reqwest::dns::{Name, Resolve, Resolving};
use reqwest::{Client, Url, redirect};
use tagmill_schema::search::Refusal;
use tagmill_vision::decode::{Content, sniff};

use super::{address, http};

const MAX_BYTES: usize = 20 << 20;
const MAX_REDIRECTS: usize = 5;
/// A host that asks for a longer pause is passed over: other results will do.
const PATIENCE: Duration = Duration::from_secs(10);

pub struct Downloader {
    client: Client,
    allow_private: bool,
}

impl Downloader {
    pub fn new(allow_private: bool) -> reqwest::Result<Self> {
        let redirects = redirect::Policy::custom(move |hop| match check(hop.url(), allow_private) {
            Err(refusal) => hop.error(refusal),
            Ok(()) if hop.previous().len() > MAX_REDIRECTS => hop.error(Refusal::Dead),
            Ok(()) => hop.follow(),
        });
        let mut client = http::client().redirect(redirects).referer(false);
        if !allow_private {
            // A proxy would resolve the names itself, unchecked.
            client = client.no_proxy().dns_resolver(PublicOnly);
        }
        Ok(Self { client: client.build()?, allow_private })
    }

    pub async fn get(&self, link: &str) -> Result<Vec<u8>, Refusal> {
        let url = Url::parse(link).map_err(|_| Refusal::Dead)?;
        check(&url, self.allow_private)?;
        let send = || self.client.get(url.clone()).send();
        let mut response = send().await.map_err(refusal)?;
        if !response.status().is_success()
            && let Some(pause) = http::retry_after(response.headers()).filter(|pause| *pause <= PATIENCE)
        {
            tokio::time::sleep(pause).await;
            response = send().await.map_err(refusal)?;
        }
        let body = http::body(response.error_for_status().map_err(refusal)?, MAX_BYTES).await;
        let file = body.map_err(refusal)?.ok_or(Refusal::TooLarge)?;
        // Many hosts answer for a lost image with a page, and a status that says all is well.
        if matches!(sniff(&file), Content::Image) { Ok(file) } else { Err(Refusal::NotAnImage) }
    }
}

fn check(url: &Url, allow_private: bool) -> Result<(), Refusal> {
    match address::literal(url) {
        Some(address) if !allow_private && !address::is_public(address) => Err(Refusal::Private),
        _ => Ok(()),
    }
}

fn refusal(error: reqwest::Error) -> Refusal {
    let mut causes = std::iter::successors(error.source(), |&cause| cause.source());
    causes.find_map(|cause| cause.downcast_ref().copied()).unwrap_or(Refusal::Dead)
}

/// Checks the very addresses that are then connected to, so a name cannot change its answer in between.
struct PublicOnly;

impl Resolve for PublicOnly {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move {
            let found: Vec<_> = tokio::net::lookup_host((name.as_str(), 0)).await?.collect();
            if !found.iter().all(|socket| address::is_public(socket.ip())) {
                return Err(Refusal::Private.into());
            }
            Ok(Box::new(found.into_iter()) as _)
        })
    }
}
