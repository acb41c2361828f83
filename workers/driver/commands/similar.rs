//! `tagmill similar`

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use serde_json::json;
use tagmill_corpus::Entry;
use tagmill_corpus::source::{Filter, Source};
use tagmill_schema::matching::VOTERS;

use crate::learning::{self, Neighbour};
use crate::models::ModelName;
use crate::runs::jobs::Job;
use crate::runs::{Run, RunState, Workers, summary};
use crate::session::Session;
use crate::text::{print_json, print_table};

/// The answer is held in memory.
const MOST_IMAGES: usize = 100_000;

/// Show an image's nearest reference images, and which of them it is a verified copy of
#[derive(clap::Args)]
pub struct Similar {
    /// An image, or a folder or s3:// prefix of them
    image: OsString,
    /// The model whose reference is searched, as NAME or NAME@VERSION
    #[arg(long, value_name = "NAME")]
    model: ModelName,
    /// How many neighbours to show, at most 30
    #[arg(long, value_name = "K", default_value_t = 10, value_parser = clap::value_parser!(u16).range(1..=VOTERS as i64))]
    top: u16,
    /// Print one JSON line per neighbour
    #[arg(long)]
    json: bool,
}

impl Similar {
    pub async fn run(self, session: Session) -> Result<ExitCode> {
        let model = self.model.resolve(&session.store).await?.model;
        let (mut listing, mut entries) =
            (Source::resolve(&self.image, Filter::default())?.list(&session.sources), Vec::new());
        while let Some(chunk) = listing.next_chunk().await? {
            entries.extend(chunk);
            ensure!(entries.len() <= MOST_IMAGES, "similar takes at most {MOST_IMAGES} images at a time");
        }
        let plan = async |run: &Run| {
            run.scheduler.pin([model.id()]).await?;
            learning::neighbours(run, model, &entries, self.top.into()).await
        };
        let job = Job::named(format!("similar {}", self.model.name));
        let (found, state) = Run::drive(&session, RunState::new(job), Workers::Configured, plan).await?;
        let code = summary::say_failures(&session.store, &state).await?;
        ensure!(!found.is_empty(), "there is no usable image at {}", self.image.display());

        let mut rows =
            found.iter().flat_map(|(entry, neighbours)| neighbours.iter().map(move |one| (*entry, one)));
        if self.json {
            rows.try_for_each(|(entry, neighbour)| print_json(&line(entry, neighbour)))?;
        } else {
            print_table(
                ["IMAGE", "NEIGHBOUR", "SCORE", "COPY"],
                rows.map(|(entry, neighbour)| row(entry, neighbour)),
            )?;
        }
        Ok(code)
    }
}

fn score(neighbour: &Neighbour) -> f32 {
    neighbour.similarity.filter(|_| neighbour.agreement.is_none()).unwrap_or(1.0)
}

fn line(entry: &Entry, neighbour: &Neighbour) -> serde_json::Value {
    let rounded = |value: f32| (f64::from(value) * 1e4).round() / 1e4;
    json!({
        "image": entry.name.to_text(),
        "file_name": neighbour.picture.name.to_text(),
        "score": rounded(score(neighbour)),
        "verified": neighbour.agreement.is_some(),
        "similarity": neighbour.similarity.map(rounded),
        "agreement": neighbour.agreement.map(rounded),
        "credit": neighbour.picture.credit,
    })
}

fn row(entry: &Entry, neighbour: &Neighbour) -> [String; 4] {
    let name = neighbour
        .picture
        .credit
        .as_ref()
        .map_or(neighbour.picture.name.to_string(), |credit| credit.link.clone());
    let copy = if neighbour.agreement.is_some() { "verified" } else { "" };
    [entry.name.to_string(), name, format!("{:.2}", score(neighbour)), copy.into()]
}
