//! Finds a word's images through a search service, and downloads them.

mod address;
mod download;
mod http;
mod openverse;
mod provider;
mod searxng;

use std::collections::{BTreeMap, HashSet};

use futures::{StreamExt, stream};
use tagmill_flow::{Context, Error, Result};
use tagmill_schema::search::{Download, Downloads, Hits, Provider, Search};
use tokio::sync::Mutex;

use download::Downloader;
use provider::Service;

const MAX_PAGES: u32 = 12;
const PARALLEL_DOWNLOADS: usize = 8;

/// Each service's access token. Holding the lock keeps one search in flight, even for runs that share a worker.
static TOKENS: Mutex<BTreeMap<String, Option<String>>> = Mutex::const_new(BTreeMap::new());

/// An error is final, since the service has been given several tries already. The next run asks again.
pub async fn search(_: Context, task: Search) -> Result<Hits> {
    pages(task).await.map_err(Error::permanent)
}

async fn pages(Search { provider, word, results, .. }: Search) -> anyhow::Result<Hits> {
    let (query, mut found, mut links) = (provider::query(&word), Hits::default(), HashSet::new());
    if query.is_empty() {
        return Ok(found);
    }
    let (service, mut tokens) = (Service::new(&provider)?, TOKENS.lock().await);
    let token = tokens.entry(service.to_string()).or_default();
    for number in 1..=MAX_PAGES {
        let page = match provider {
            Provider::Openverse(_) => openverse::page(&service, token, &query, number).await?,
            Provider::Searxng(_) => searxng::page(&service, &query, number).await?,
        };
        found.trouble = page.trouble;
        for mut hit in page.hits {
            let link =
                service.url(&hit.credit.link).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
            if let Some(link) = link.filter(|link| links.insert(link.clone())) {
                hit.credit.link = link.into();
                found.hits.push(hit);
            }
        }
        if page.is_last || found.hits.len() >= results as usize {
            break;
        }
    }
    found.hits.truncate(results as usize);
    Ok(found)
}

pub async fn download(_: Context, task: Download) -> Result<Downloads> {
    let downloader = &Downloader::new(task.allow_private).map_err(Error::permanent)?;
    let files =
        stream::iter(task.links).map(|link| async move { downloader.get(&link).await.map(Into::into) });
    Ok(Downloads(files.buffered(PARALLEL_DOWNLOADS).collect().await))
}
