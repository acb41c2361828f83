//! Openverse's image search, anonymous or with OAuth client credentials.

use anyhow::{Result, bail};
use reqwest::StatusCode;
use reqwest::header::CONTENT_TYPE;
use serde::Deserialize;
use tagmill_schema::search::{Credit, Hit, MAX_RESULTS};

use super::provider::{Page, Service};

const CREDENTIALS: [&str; 2] = ["OPENVERSE_CLIENT_ID", "OPENVERSE_CLIENT_SECRET"];
/// The largest pages that it allows. 50 is allowed with credentials, but 48 divides its 240 results.
const ANONYMOUS_PAGE: u32 = 20;
const REGISTERED_PAGE: u32 = 48;

#[derive(Deserialize)]
struct Answer {
    page_count: u32,
    results: Vec<Found>,
}

#[derive(Deserialize)]
struct Found {
    url: Option<String>,
    foreign_landing_url: Option<String>,
    title: Option<String>,
    creator: Option<String>,
    license: Option<String>,
    license_version: Option<String>,
    tags: Option<Vec<Tag>>,
    mature: Option<bool>,
}

#[derive(Deserialize)]
struct Tag {
    name: String,
    /// Only tags that a machine guessed have one.
    accuracy: Option<f32>,
}

#[derive(Deserialize)]
struct Grant {
    access_token: String,
}

/// `token` is kept between calls, and renewed when it is refused.
pub async fn page(service: &Service, token: &mut Option<String>, query: &str, number: u32) -> Result<Page> {
    let credentials = match CREDENTIALS.map(|name| std::env::var(name).ok().filter(|value| !value.is_empty()))
    {
        [Some(id), Some(secret)] => Some([id, secret]),
        [None, None] => None,
        _ => bail!("set both {}, or neither", CREDENTIALS.join(" and ")),
    };
    let size = if credentials.is_some() { REGISTERED_PAGE } else { ANONYMOUS_PAGE };
    let mut url = service.url("v1/images/")?;
    url.query_pairs_mut()
        .extend_pairs([("q", query), ("mature", "false")])
        .extend_pairs([("page", number.to_string()), ("page_size", size.to_string())]);

    let answer: Answer = loop {
        let is_cached = token.is_some();
        if let (false, Some(credentials)) = (is_cached, &credentials) {
            *token = Some(sign_in(service, credentials).await?);
        }
        let request =
            || token.iter().fold(service.client.get(url.clone()), |get, token| get.bearer_auth(token));
        match service.ask(request).await {
            Ok(Ok(answer)) => break answer,
            Ok(Err(StatusCode::UNAUTHORIZED)) if is_cached => *token = None,
            // Its count of pages is an estimate, made before it drops dead links.
            Ok(Err(StatusCode::BAD_REQUEST | StatusCode::NOT_FOUND)) if number > 1 => {
                return Ok(Page { is_last: true, ..Page::default() });
            }
            Ok(Err(status)) => return Err(service.refused(status)),
            Err(error) if credentials.is_none() && error.to_string().contains("429") => {
                bail!("{error}. Its limits are higher with {}", CREDENTIALS.join(" and "))
            }
            Err(error) => return Err(error),
        }
    };
    let hits =
        answer.results.into_iter().filter(|found| found.mature != Some(true)).filter_map(hit).collect();
    Ok(Page { hits, is_last: number >= answer.page_count || number * size >= MAX_RESULTS, trouble: None })
}

async fn sign_in(service: &Service, [id, secret]: &[String; 2]) -> Result<String> {
    let url = service.url("v1/auth_tokens/token/")?;
    let form = [("grant_type", "client_credentials"), ("client_id", id), ("client_secret", secret)];
    let (form, form_type) = (serde_urlencoded::to_string(form)?, "application/x-www-form-urlencoded");
    match service
        .ask(|| service.client.post(url.clone()).header(CONTENT_TYPE, form_type).body(form.clone()))
        .await?
    {
        Ok(Grant { access_token }) => Ok(access_token),
        Err(status) => bail!("{service} answered {status} to {}", CREDENTIALS.join(" and ")),
    }
}

fn hit(found: Found) -> Option<Hit> {
    let licence = found.license.map(|name| {
        let family = if ["cc0", "pdm"].contains(&name.as_str()) { "" } else { "CC " };
        format!("{family}{} {}", name.to_uppercase(), found.license_version.unwrap_or_default())
            .trim()
            .to_owned()
    });
    let tags =
        found.tags.into_iter().flatten().filter(|tag| tag.accuracy.is_none()).map(|tag| tag.name).collect();
    let (link, page) = (found.url?, found.foreign_landing_url);
    Some(Hit { credit: Credit { link, page, title: found.title, creator: found.creator, licence }, tags })
}
