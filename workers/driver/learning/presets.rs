//! Which features each preset takes from an image.

use anyhow::Result;
use tagmill_corpus::Entry;
use tagmill_schema::features::FeatureKind;

use super::codebooks::fit_visterms;
use crate::encoders::{DINOV2, Encoder, Origin, SIGLIP};
use crate::runs::Run;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Preset {
    /// SigLIP, which also tags words that have no example
    Default,
    /// DINOv2: a small download and quicker, but every word needs examples
    Fast,
    /// SigLIP and DINOv2 together, and SIFT
    Best,
    /// The papers' own texture, colour, region and SIFT features; no download
    Classic,
}

pub struct Looks {
    pub kinds: Vec<FeatureKind>,
    /// The first encoder, if it reads words.
    pub reader: Option<Encoder>,
}

impl Preset {
    /// Hub names, of which `first` replaces the first.
    pub fn encoders(self, first: Option<&str>) -> Vec<&str> {
        match self {
            Self::Default => vec![first.unwrap_or(SIGLIP)],
            Self::Fast => vec![first.unwrap_or(DINOV2)],
            Self::Best => vec![first.unwrap_or(SIGLIP), DINOV2],
            Self::Classic => Vec::new(),
        }
    }

    pub fn has_sift(self) -> bool {
        matches!(self, Self::Best | Self::Classic)
    }

    /// Codebooks among the `earlier` features are kept, so that retraining reads no image again.
    pub(super) async fn looks(
        self,
        run: &Run,
        origins: &[Origin],
        entries: &[Entry],
        earlier: &[FeatureKind],
    ) -> Result<Looks> {
        let mut encoders = Vec::new();
        for origin in origins {
            encoders.push(origin.load(run).await?);
        }
        let mut kinds: Vec<_> =
            encoders.iter().map(|encoder| FeatureKind::Embedding { encoder: encoder.image }).collect();
        if self == Self::Classic {
            let visterms = match earlier.iter().find(|kind| matches!(kind, FeatureKind::Visterms { .. })) {
                Some(kept) => kept.clone(),
                None => fit_visterms(run, entries).await?,
            };
            kinds.extend([visterms, FeatureKind::Regions, FeatureKind::Histograms]);
        }
        Ok(Looks { kinds, reader: encoders.into_iter().next().filter(|encoder| encoder.text.is_some()) })
    }
}
