//! From stored features to what the algorithms work on, by statistics that are frozen in the model.

use serde::{Deserialize, Serialize};
use tagmill_flow::Stored;
use tagmill_learn::crm::{self, RegionCodes};
use tagmill_learn::overview::{Overview, Whitening};
use tagmill_learn::{Centring, TfIdf, Vectors};

use crate::declare::stored;
use crate::features::{Feature, Features};

impl Features {
    pub fn embeddings(&self) -> impl Iterator<Item = Vec<f32>> {
        self.values.iter().filter_map(|feature| match feature {
            Feature::Embedding(embedding) => Some(embedding.to_vec()),
            _ => None,
        })
    }

    /// The embedding that prompts are compared with.
    pub fn first_embedding(&self) -> Vec<f32> {
        self.embeddings().next().unwrap_or_default()
    }

    fn visterms(&self) -> &[u16] {
        let found = self.values.iter().find_map(|feature| match feature {
            Feature::Visterms(visterms) => Some(visterms.as_slice()),
            _ => None,
        });
        found.unwrap_or_default()
    }

    fn overview(&self) -> Overview<'_> {
        let mut overview = Overview { regions: &[], cols: 1, histograms: Vec::new() };
        for feature in &self.values {
            match feature {
                Feature::Regions(regions) => {
                    (overview.regions, overview.cols) = (&regions.values, regions.cols)
                }
                Feature::Histograms(all) => {
                    overview.histograms.extend(all.iter().map(|bins| &bins.values[..]))
                }
                _ => {}
            }
        }
        overview
    }

    /// CRM's regions and the length of each. Without a grid, the embeddings are one region.
    fn regions(&self) -> (Vec<f32>, usize) {
        let grid = self.values.iter().find_map(|feature| match feature {
            Feature::Regions(regions) => Some((regions.values.clone(), regions.cols)),
            _ => None,
        });
        grid.unwrap_or_else(|| {
            let values: Vec<f32> = self.embeddings().flatten().collect();
            let cols = values.len();
            (values, cols)
        })
    }
}

/// The vectors that PAMIR and cosine search see.
#[derive(Serialize, Deserialize)]
pub enum Space {
    Embeddings(Centring),
    Visterms(TfIdf),
    Overview(Whitening),
}

impl Stored for Space {
    const KIND: &'static str = "space";
}

impl Space {
    /// Fits to one or more images.
    pub fn fit(sample: &[Features]) -> Self {
        if sample[0].visterms().is_empty() {
            Self::Embeddings(Centring::fit(&embeddings(sample)))
        } else {
            Self::Visterms(TfIdf::fit(&visterms(sample), crate::classic::VISTERMS))
        }
    }

    /// The classic features as one dense vector.
    pub fn fit_overview(sample: &[Features]) -> Self {
        Self::Overview(Whitening::fit(&overviews(sample)))
    }

    pub fn cols(&self) -> usize {
        match self {
            Self::Embeddings(centring) => centring.cols(),
            Self::Visterms(weighting) => weighting.idf.len(),
            Self::Overview(whitening) => whitening.cols(),
        }
    }

    pub fn project(&self, images: &[Features]) -> Vectors {
        match self {
            Self::Embeddings(centring) => centring.apply(&embeddings(images)),
            Self::Visterms(weighting) => weighting.apply(&visterms(images)),
            Self::Overview(whitening) => whitening.apply(&overviews(images)),
        }
    }

    /// The reference's mean of [`Features::first_embedding`].
    pub fn mean_embedding(&self) -> &[f32] {
        match self {
            Self::Embeddings(centring) => &centring.means[0],
            Self::Visterms(_) | Self::Overview(_) => &[],
        }
    }
}

fn embeddings(images: &[Features]) -> Vec<Vec<Vec<f32>>> {
    images.iter().map(|image| image.embeddings().collect()).collect()
}

fn overviews(images: &[Features]) -> Vec<Overview<'_>> {
    images.iter().map(Features::overview).collect()
}

fn visterms(images: &[Features]) -> Vec<&[u16]> {
    images.iter().map(Features::visterms).collect()
}

stored!(
    /// The regions that CRM sees.
    Standardiser(crm::Standardiser) = "standardiser"
);

impl Standardiser {
    /// Fits to one or more images.
    pub fn fit(sample: &[Features]) -> Self {
        Self(crm::Standardiser::fit(&regions(sample), sample[0].regions().1))
    }

    pub fn encode(&self, images: &[Features]) -> RegionCodes {
        self.0.apply(&regions(images))
    }
}

fn regions(images: &[Features]) -> Vec<Vec<f32>> {
    images.iter().map(|image| image.regions().0).collect()
}
