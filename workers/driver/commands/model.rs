//! `tagmill model`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use indicatif::DecimalBytes;
use serde_json::json;
use tagmill_flow::{Store, keys};

use crate::bundle::{self, Bundle, Label};
use crate::models::{self, ModelName};
use crate::runs::jobs::Job;
use crate::runs::{Run, RunState, Workers};
use crate::session::Session;
use crate::text::{print, print_json, print_table, say};

/// List, inspect, move and remove trained models
#[derive(clap::Subcommand)]
pub enum ModelCommand {
    /// List every model's versions
    List {
        /// Print one JSON line per version
        #[arg(long)]
        json: bool,
    },
    /// Show what a model knows and how good it is
    Show {
        /// NAME or NAME@VERSION
        model: ModelName,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// List the source and licence of each reference image that image search found
    Credits {
        /// NAME or NAME@VERSION
        model: ModelName,
        /// Print one JSON line per image
        #[arg(long)]
        json: bool,
    },
    /// Write a model, with its encoder, to one file
    Export {
        /// NAME or NAME@VERSION
        model: ModelName,
        /// The file to write [default: NAME.tagmill]
        file: Option<PathBuf>,
        /// The same as FILE
        #[arg(short, long, value_name = "FILE", conflicts_with = "file")]
        out: Option<PathBuf>,
    },
    /// Add an exported model to this store, as the current version of its name
    Import {
        /// A file from `tagmill model export`
        file: PathBuf,
        /// The name to give it [default: the one that it had]
        #[arg(long, visible_alias = "name", value_name = "NAME", value_parser = models::new_name)]
        model: Option<String>,
    },
    /// Make the version before the current one current, or the one that is named
    Rollback {
        /// NAME or NAME@VERSION
        model: ModelName,
    },
    /// Remove one version, or with NAME alone all of them; `tagmill gc` then frees the space
    Remove {
        /// NAME or NAME@VERSION
        model: ModelName,
    },
}

impl ModelCommand {
    pub async fn run(self, session: Session) -> Result<ExitCode> {
        let store = &session.store;
        match self {
            Self::List { json } => list(store, json).await?,
            Self::Show { model, json } => show(store, &model, json).await?,
            Self::Credits { model, json } => credits(store, &model, json).await?,
            Self::Export { model, file, out } => {
                let version = model.resolve(store).await?;
                let path = file
                    .or(out)
                    .unwrap_or_else(|| format!("{}.tagmill", model.name.replace('/', "-")).into());
                let bytes =
                    bundle::export(store, &Label { name: model.name.clone(), model: version.model }, &path)
                        .await?;
                say(format_args!(
                    "Wrote {}@{} to {} ({}).",
                    model.name,
                    version.number,
                    path.display(),
                    DecimalBytes(bytes)
                ));
            }
            Self::Import { file, model } => {
                let own_name = models::new_name(&Bundle::open(&file)?.label.name).map_err(anyhow::Error::msg);
                let name = model.map_or(own_name, Ok)?;
                let plan = async |run: &Run| {
                    run.begin("Importing the model", None);
                    models::publish(store, &name, Bundle::open(&file)?.import(&run.scheduler).await?).await
                };
                let (number, _) = Run::drive(
                    &session,
                    RunState::new(Job::named(format!("import:{name}"))),
                    Workers::None,
                    plan,
                )
                .await?;
                say(format_args!("Imported {name}@{number}."));
            }
            Self::Rollback { model } => {
                say(format_args!("{} is now version {}.", model.name, model.roll_back(store).await?))
            }
            Self::Remove { model } => match model.remove(store).await? {
                Some(current) => {
                    say(format_args!("Removed that version; {} is version {current}.", model.name))
                }
                None => say(format_args!("Removed {}.", model.name)),
            },
        }
        Ok(ExitCode::SUCCESS)
    }
}

async fn list(store: &Store, json: bool) -> Result<()> {
    let all = models::list(store).await?;
    let mut versions = all.iter().flat_map(|named| {
        named.kept.iter().map(move |version| (named, version, version.number == named.current))
    });
    if json {
        versions.try_for_each(|(named, version, current)| {
            print_json(&json!({ "name": named.name, "version": version.number, "current": current, "created": version.created.to_string(), "id": version.model.id() }))
        })?;
    } else if all.is_empty() {
        say(format_args!("There are no models in {}; `tagmill train` makes one.", store.address()));
    } else {
        let rows = versions.map(|(named, version, current)| {
            [
                format!("{}@{}", named.name, version.number),
                version.created.to_string(),
                version.model.id().short(),
                if current { "current" } else { "" }.into(),
            ]
        });
        print_table(["MODEL", "CREATED", "ID", ""], rows)?;
    }
    Ok(())
}

async fn show(store: &Store, named: &ModelName, json: bool) -> Result<()> {
    let version = named.resolve(store).await?;
    let model = store.get(version.model).await?;
    let mut bytes = 0;
    for id in bundle::parts(store, version.model).await?.stored {
        bytes += store.size(&keys::object(id)).await?.unwrap_or_default();
    }
    if json {
        let created = version.created.to_string();
        print_json(
            &json!({ "name": named.name, "version": version.number, "created": created, "id": version.model.id(), "bytes": bytes, "summary": model.summary }),
        )?;
    } else {
        print(format_args!(
            "{}@{}, created {}, {} with its encoder",
            named.name,
            version.number,
            version.created,
            DecimalBytes(bytes)
        ))?;
        print(&model.summary)?;
    }
    Ok(())
}

async fn credits(store: &Store, name: &ModelName, json: bool) -> Result<()> {
    let mut credits = Vec::new();
    for shard in &store.get(name.resolve(store).await?.model).await?.pictures {
        credits.extend(store.get(shard.part).await?.0.iter().filter_map(|picture| picture.credit.clone()));
    }
    if json {
        return Ok(credits.iter().try_for_each(print_json)?);
    }
    let rows = credits.into_iter().map(|credit| {
        [credit.licence, credit.creator, credit.page.or(Some(credit.link))]
            .map(|cell| cell.unwrap_or("unknown".into()))
    });
    Ok(print_table(["LICENCE", "CREATOR", "SOURCE"], rows)?)
}
