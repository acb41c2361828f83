//! What is fitted to a sample of the reference without looking at its words.

use tagmill_flow::{Context, Error, Result};
use tagmill_schema::classic::Codebook;
use tagmill_schema::features::{Feature, Selection};
use tagmill_schema::space::{Space, Standardiser};
use tagmill_schema::train::{FitCodebook, FitSpace, FitStandardiser};

pub async fn codebook(context: Context, task: FitCodebook) -> Result<Codebook> {
    let (mut points, mut cols) = (Vec::new(), 0);
    for feature in Selection::fetch(&context, task.sample).await?.into_iter().flat_map(|image| image.values) {
        if let Feature::Sample(sample) = feature {
            points.extend(sample.values);
            cols = sample.cols;
        }
    }
    if points.is_empty() {
        return Err(Error::permanent("a codebook needs sampled descriptors"));
    }
    Ok(Codebook(context.compute(move || task.settings.fit(&points, cols)).await))
}

pub async fn space(context: Context, task: FitSpace) -> Result<Space> {
    let sample = Selection::fetch(&context, task.sample).await?;
    Ok(context
        .compute(move || if task.overview { Space::fit_overview(&sample) } else { Space::fit(&sample) })
        .await)
}

pub async fn standardiser(context: Context, task: FitStandardiser) -> Result<Standardiser> {
    let sample = Selection::fetch(&context, task.sample).await?;
    Ok(context.compute(move || Standardiser::fit(&sample)).await)
}
