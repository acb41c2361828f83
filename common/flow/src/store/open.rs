//! Opening the store that the settings name, and checking that it can be trusted.

use std::sync::Arc;
use std::time::Duration;

use object_store::local::LocalFileSystem;
use object_store::prefix::PrefixStore;
use serde::{Deserialize, Serialize};

use crate::s3::{self, Role};
use crate::{Error, Result, Settings, Store, Stored, object};

/// A mistyped address should not be retried for minutes.
const FIRST_CONTACT: Duration = Duration::from_secs(5);
const MARKER_KEY: &str = "tagmill-store";

/// Its format is the version of the store's layout.
#[derive(Serialize, Deserialize)]
struct Marker;

impl Stored for Marker {
    const KIND: &'static str = "store";
}

impl Store {
    /// Makes no request to a server.
    pub fn configured(settings: &Settings) -> Result<Self> {
        let (address, cache_bytes) = (settings.store.as_str(), settings.cache_mb.saturating_mul(1 << 20));
        if let Some(location) = address.strip_prefix("s3://").filter(|location| !location.contains('@')) {
            let (bucket, prefix) = location.split_once('/').unwrap_or((location, ""));
            let backend =
                PrefixStore::new(s3::open(bucket, Role::Store, settings.instance_credentials)?, prefix);
            return Ok(Self::new(Arc::new(backend), address, settings.limits().outage_deadline, cache_bytes));
        }
        if address.is_empty() || address.contains("://") {
            return Err(Error::permanent("--store must be a folder or s3://bucket/prefix"));
        }
        let unusable = |cause: &dyn std::fmt::Display| {
            Error::Permanent(format!("cannot use the store {address}: {cause}"))
        };
        std::fs::create_dir_all(address).map_err(|error| unusable(&error))?;
        let backend = LocalFileSystem::new_with_prefix(address).map_err(|error| unusable(&error))?;
        // A disk that is full or read-only does not mend in the time of a retry.
        Ok(Self::new(
            Arc::new(backend.with_fsync(true).with_automatic_cleanup(true)),
            address,
            Duration::ZERO,
            cache_bytes,
        ))
    }

    /// Fails quickly unless the store answers and has a layout that this version knows.
    pub async fn check(&self) -> Result<()> {
        let store = self.impatient(FIRST_CONTACT);
        match store.load::<Marker>(MARKER_KEY).await {
            Ok(Some(Marker)) | Err(Error::Damaged { .. }) => Ok(()),
            Ok(None) => {
                store.check_create_only().await?;
                store.create(MARKER_KEY, object::encode(&Marker)?.bytes).await.map(drop)
            }
            Err(error) => Err(error),
        }
    }

    /// Some S3 servers silently overwrite, which would lose the races that every log relies on.
    pub async fn check_create_only(&self) -> Result<()> {
        let store = self.impatient(FIRST_CONTACT);
        let (key, bytes) = (format!("probe-{:016x}", fastrand::u64(..)), object::encode(&Marker)?.bytes);
        store.create(&key, bytes.clone()).await?;
        let overwrote = store.create(&key, bytes).await?;
        store.delete(&key).await?;
        if overwrote {
            return Err(Error::Permanent(format!(
                "the store {} ignores create-only writes (If-None-Match); use a server that honours them, \
                 such as Amazon S3, SeaweedFS or MinIO",
                self.address
            )));
        }
        Ok(())
    }
}
