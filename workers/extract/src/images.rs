//! Extracts a batch of images. One bad file costs its batch-mates nothing, and an outage is no file's fault.

use std::sync::LazyLock;

use bytes::Bytes;
use futures::future::join_all;
use rayon::prelude::*;
use tagmill_corpus::source::{Kind, ReadError, SkipKind, Volumes, kind};
use tagmill_corpus::{Entry, Volume};
use tagmill_flow::metrics::{Counters, counters};
use tagmill_flow::{Context, Error, Result, faults};
use tagmill_schema::extract::Extract;
use tagmill_schema::features::{Batch, Extracted};
use tagmill_vision::decode::{Content, sniff};

use crate::features::Extractors;

static IMAGES: Counters =
    LazyLock::new(|| counters("tagmill_images_total", "Files that extraction looked at", &["outcome"]));

enum File {
    Image(Bytes),
    Other(SkipKind),
}

pub async fn run(context: Context, volumes: Volumes, task: Extract) -> Result<Batch> {
    let reads =
        join_all(task.images.iter().map(|image| within_deadline(&context, read(&context, &volumes, image))));
    let (files, extractors) = tokio::join!(reads, Extractors::load(&context, &task.settings));
    let extractors = extractors?;
    if let Some(cause) = outage(&files, context.is_last_attempt()) {
        return Err(Error::Outage(format!("cannot read the source: {cause}")));
    }
    if task.images.iter().any(|image| faults::armed(|| format!("poison:{}", image.name))) {
        std::process::abort();
    }

    let extract = move |file| match file {
        Ok(File::Image(bytes)) => extractors.extract(&bytes),
        Ok(File::Other(kind)) => Extracted::Skipped(kind),
        Err(ReadError::Outage(cause)) => Extracted::Unreachable(cause),
        Err(error @ ReadError::TooLarge { .. }) => Extracted::Unusable(error.to_string()),
        Err(error) => Extracted::Unavailable(error.to_string()),
    };
    let batch: Vec<_> =
        context.compute(move || files.into_par_iter().with_max_len(1).map(extract).collect()).await;
    for extracted in &batch {
        let outcome = match extracted {
            Extracted::Features(_) => "decoded",
            Extracted::Skipped(_) => "skipped",
            Extracted::Unusable(_) => "unusable",
            Extracted::Unavailable(_) | Extracted::Unreachable(_) => "unreadable",
        };
        IMAGES.with_label_values(&[outcome]).inc();
    }
    Ok(Batch(batch))
}

/// Why the batch should be tried again rather than recorded as it is.
fn outage(files: &[Result<File, ReadError>], last_attempt: bool) -> Option<&ReadError> {
    let errors = || files.iter().filter_map(|file| file.as_ref().err());
    let outage = errors().find(|error| matches!(error, ReadError::Outage(_)));
    if last_attempt {
        return outage.filter(|_| errors().count() == files.len());
    }
    // When a whole batch is missing, more likely this worker has lost its mount than the user their files.
    let missing = errors().filter(|error| **error == ReadError::Missing).count();
    outage.or(errors().next().filter(|_| missing > 1 && missing == files.len()))
}

async fn read(context: &Context, volumes: &Volumes, image: &Entry) -> Result<File, ReadError> {
    faults::stall(|| format!("read:{}", image.name)).await;
    if image.locator.volume == Volume::Store {
        return crate::fetched::read(context, &image.locator).await.map(File::Image);
    }
    if kind::by_name(&image.name) == Kind::Unknown {
        match sniff(&volumes.head(image).await?) {
            Content::Image => {}
            Content::Raw => return Ok(File::Other(SkipKind::Raw)),
            Content::Video => return Ok(File::Other(SkipKind::Video)),
            Content::Other => return Ok(File::Other(SkipKind::Other)),
        }
    }
    volumes.read(image).await.map(File::Image)
}

pub async fn within_deadline<T>(
    context: &Context,
    read: impl Future<Output = Result<T, ReadError>>,
) -> Result<T, ReadError> {
    let stalled = || Err(ReadError::Outage("the read stalled".into()));
    tokio::time::timeout(context.read_deadline(), read).await.unwrap_or_else(|_| stalled())
}
