//! Reads an image that was downloaded into the store.

use bytes::Bytes;
use tagmill_corpus::Locator;
use tagmill_corpus::source::ReadError;
use tagmill_flow::Context;
use tagmill_schema::search::Downloads;

pub async fn read(context: &Context, locator: &Locator) -> Result<Bytes, ReadError> {
    let (downloads, slot) = Downloads::located(locator).ok_or(ReadError::Missing)?;
    let downloads = context.get(downloads).await.map_err(|error| ReadError::Outage(error.to_string()))?;
    let file = downloads.0.get(slot).and_then(|file| file.as_ref().ok());
    file.map(|file| Bytes::copy_from_slice(file)).ok_or(ReadError::Missing)
}
