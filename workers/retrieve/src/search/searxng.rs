//! SearXNG's search API.

use anyhow::{Result, bail};
use reqwest::StatusCode;
use serde::Deserialize;
use tagmill_schema::search::{Credit, Hit};

use super::provider::{Page, Service};

#[derive(Deserialize)]
struct Answer {
    results: Vec<Found>,
    /// Each is an engine's name and its error.
    #[serde(default)]
    unresponsive_engines: Vec<Vec<String>>,
}

#[derive(Deserialize)]
struct Found {
    img_src: Option<String>,
    url: Option<String>,
    title: Option<String>,
    author: Option<String>,
}

pub async fn page(service: &Service, query: &str, number: u32) -> Result<Page> {
    let mut url = service.url("search")?;
    url.query_pairs_mut()
        .extend_pairs([("q", query), ("categories", "images"), ("format", "json"), ("safesearch", "2")])
        .append_pair("pageno", &number.to_string());
    let answer: Answer = match service.ask(|| service.client.get(url.clone())).await? {
        Ok(answer) => answer,
        Err(StatusCode::FORBIDDEN) => bail!(
            "{service} answered 403, as it does until its JSON format is enabled: \
             add `json` to `search.formats` in its settings.yml"
        ),
        Err(status) => return Err(service.refused(status)),
    };
    let failures: Vec<_> = answer.unresponsive_engines.iter().map(|failure| failure.join(": ")).collect();
    let is_last = answer.results.is_empty();
    let hits = answer.results.into_iter().filter_map(|found| {
        let link = found.img_src.filter(|link| !link.is_empty())?;
        let credit =
            Credit { link, page: found.url, title: found.title, creator: found.author, licence: None };
        Some(Hit { credit, tags: Vec::new() })
    });
    let trouble = (!failures.is_empty()).then(|| format!("engines failed: {}", failures.join(", ")));
    Ok(Page { hits: hits.collect(), is_last, trouble })
}
