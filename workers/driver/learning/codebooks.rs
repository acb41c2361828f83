//! The classic features, with codebooks fitted to a bounded sample of the reference.

use anyhow::Result;
use tagmill_corpus::Entry;
use tagmill_flow::Ref;
use tagmill_flow::object::digest;
use tagmill_learn::kmeans::KMeans;
use tagmill_schema::classic::{COLOURS, Codebook, VISTERMS};
use tagmill_schema::features::{FeatureKind, Selection};
use tagmill_schema::train::FitCodebook;

use super::reference::features_of;
use crate::runs::Run;

/// About 45 blocks for each visterm.
const SAMPLE_IMAGES: usize = 1200;
/// A small reference gets fewer visterms, or no two of its images would share one.
const VISTERMS_AN_IMAGE: usize = 4;
const ITERATIONS: usize = 12;

/// Fits a palette, and then visterms to blocks that are described with it. `entries` are in name order.
pub async fn fit_visterms(run: &Run, entries: &[Entry]) -> Result<FeatureKind> {
    // Content hashes are not known before an image is read; its size is the next best thing.
    let mut sample: Vec<&Entry> = entries.iter().collect();
    sample.sort_by_cached_key(|entry| digest(&entry.version.size));
    sample.truncate(SAMPLE_IMAGES);
    sample.sort_by_key(|entry| &entry.name);
    let sample: Vec<Entry> = sample.into_iter().cloned().collect();

    let palette = fit(run, &sample, FeatureKind::PixelSample, |_| COLOURS).await?;
    let visterms = |images: usize| VISTERMS.min(VISTERMS_AN_IMAGE * images);
    Ok(FeatureKind::Visterms {
        palette,
        codebook: fit(run, &sample, FeatureKind::BlockSample { palette }, visterms).await?,
    })
}

async fn fit(
    run: &Run,
    sample: &[Entry],
    kind: FeatureKind,
    centres: impl Fn(usize) -> usize,
) -> Result<Ref<Codebook>> {
    let mut files = features_of(run, vec![kind], sample).await?;
    files.dedup_by_key(|file| file.content);
    run.begin("Fitting a codebook", None);
    let settings =
        KMeans { centres: centres(files.len()), iterations: ITERATIONS, seed: files[0].content.seed() };
    let sample = run.scheduler.put(&Selection(files.iter().map(|file| file.features).collect())).await?;
    Ok(run.scheduler.by_content(run.scheduler.run(FitCodebook { sample, settings }).await?).await?)
}
