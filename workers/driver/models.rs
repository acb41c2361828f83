//! Model names. A model is immutable; a name is a log that says which versions exist and which is current.

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use tagmill_flow::clock::Moment;
use tagmill_flow::{Id, Log, Ref, Store, Stored};
use tagmill_schema::model::Model;

pub const FOLDER: &str = "models";
const LONGEST_NAME: usize = 200;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Version {
    pub number: u32,
    pub model: Ref<Model>,
    pub created: Moment,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Versions {
    pub name: String,
    /// Oldest first.
    pub kept: Vec<Version>,
    pub current: u32,
    /// Numbers are never used again, even after a removal.
    issued: u32,
}

impl Stored for Versions {
    const KIND: &'static str = "model-name";
}

/// `NAME` or `NAME@VERSION`.
#[derive(Clone, Debug)]
pub struct ModelName {
    pub name: String,
    pub version: Option<u32>,
}

impl std::str::FromStr for ModelName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let Some((name, version)) = text.split_once('@') else {
            return Ok(Self { name: new_name(text)?, version: None });
        };
        let version = version.parse().map_err(|_| "the version after @ must be a number")?;
        Ok(Self { name: new_name(name)?, version: Some(version) })
    }
}

/// Parses the name that a model is to be stored under.
pub fn new_name(name: &str) -> Result<String, String> {
    if name.trim().is_empty()
        || name.len() > LONGEST_NAME
        || name.contains(|c: char| c == '@' || c.is_control())
    {
        return Err(format!("a model's name has 1 to {LONGEST_NAME} characters, and no @"));
    }
    Ok(name.to_owned())
}

fn log(store: &Store, name: &str) -> Log<Versions> {
    Log::new(store, format!("{FOLDER}/{}", Id::of(name.as_bytes())))
}

pub async fn list(store: &Store) -> Result<Vec<Versions>> {
    let mut all = Vec::new();
    for folder in store.folders(FOLDER).await? {
        all.extend(
            Log::<Versions>::new(store, folder).latest().await?.filter(|versions| !versions.kept.is_empty()),
        );
    }
    all.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(all)
}

/// Makes `model` the current version of `name`, and returns its number. The same model again adds no version.
pub async fn publish(store: &Store, name: &str, model: Ref<Model>) -> Result<u32> {
    let add = |versions: Option<Versions>| {
        let mut versions =
            versions.unwrap_or(Versions { name: name.to_owned(), kept: Vec::new(), current: 0, issued: 0 });
        versions.current = versions
            .kept
            .iter()
            .find(|version| version.model == model)
            .map_or(versions.issued + 1, |same| same.number);
        if versions.current > versions.issued {
            versions.issued = versions.current;
            versions.kept.push(Version { number: versions.current, model, created: Moment::now() });
        }
        Some(versions)
    };
    // Publishing is how a name whose last entry is damaged gets mended.
    Ok(log(store, name).tolerant().update(add).await?.map_or(0, |versions| versions.current))
}

impl ModelName {
    pub async fn resolve(&self, store: &Store) -> Result<Version> {
        let Some(versions) =
            log(store, &self.name).latest().await?.filter(|versions| !versions.kept.is_empty())
        else {
            let names: Vec<String> = list(store).await?.into_iter().map(|versions| versions.name).collect();
            let hint = if names.is_empty() {
                "make one with `tagmill train`".to_owned()
            } else {
                format!("it has: {}", names.join(", "))
            };
            bail!("there is no model named {:?} in {}; {hint}", self.name, store.address());
        };
        let wanted = self.version.unwrap_or(versions.current);
        versions.kept.iter().copied().find(|version| version.number == wanted).with_context(|| {
            let numbers: Vec<String> =
                versions.kept.iter().map(|version| version.number.to_string()).collect();
            format!("{} has no version {wanted}; it has: {}", self.name, numbers.join(", "))
        })
    }

    /// Makes the named version current, or the one before the current one. Returns its number.
    pub async fn roll_back(&self, store: &Store) -> Result<u32> {
        self.resolve(store).await?;
        let step_back = |versions: Option<Versions>| {
            let versions = versions?;
            let wanted =
                |number: &u32| self.version.map_or(*number < versions.current, |named| *number == named);
            let current = versions.kept.iter().map(|version| version.number).rfind(wanted)?;
            Some(Versions { current, ..versions })
        };
        let versions = log(store, &self.name).update(step_back).await?;
        Ok(versions.with_context(|| format!("{} has no earlier version", self.name))?.current)
    }

    /// Removes the named version, or all of them. Returns the version that is current now, if any is left.
    pub async fn remove(&self, store: &Store) -> Result<Option<u32>> {
        self.resolve(store).await?;
        let remove = |versions: Option<Versions>| {
            let mut versions = versions?;
            versions.kept.retain(|version| self.version.is_some_and(|named| version.number != named));
            let numbers = || versions.kept.iter().map(|version| version.number);
            versions.current =
                numbers().rfind(|number| *number <= versions.current).or(numbers().next()).unwrap_or(0);
            Some(versions)
        };
        Ok(log(store, &self.name)
            .update(remove)
            .await?
            .map(|versions| versions.current)
            .filter(|current| *current > 0))
    }
}
