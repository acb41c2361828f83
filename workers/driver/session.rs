//! What every command starts from: the settings, the store, and the way to users' files.

use anyhow::Result;
use tagmill_corpus::source::Volumes;
use tagmill_flow::s3::{self, Role};
use tagmill_flow::{Settings, Store};

#[derive(Clone)]
pub struct Session {
    pub settings: Settings,
    pub store: Store,
    pub sources: Volumes,
}

impl Session {
    pub async fn open(settings: Settings) -> Result<Self> {
        let store = Store::configured(&settings)?;
        store.check().await?;
        Ok(Self { store, sources: sources(&settings), settings })
    }
}

pub fn sources(settings: &Settings) -> Volumes {
    let instance_credentials = settings.instance_credentials;
    Volumes::new(move |bucket| {
        s3::open(bucket, Role::Source, instance_credentials).map_err(|error| error.to_string())
    })
}
