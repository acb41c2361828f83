//! The papers' own features.

use std::sync::Arc;

use tagmill_flow::{Context, Ref, Result};
use tagmill_learn::kmeans::Quantiser;
use tagmill_schema::classic::{Codebook, Descriptors};
use tagmill_schema::features::Feature;
use tagmill_vision::classic::{REGION_COLS, Thumbnail, block_cols};

type Palette = Arc<Vec<[f32; 3]>>;

pub enum Classic {
    Visterms(Palette, Arc<Quantiser>),
    Regions,
    PixelSample,
    BlockSample(Palette),
    Histograms,
}

pub async fn palette(context: &Context, palette: Ref<Codebook>) -> Result<Palette> {
    let colours = |palette: Codebook| {
        palette.0.centres.rows().into_iter().map(|rgb| [rgb[0], rgb[1], rgb[2]]).collect()
    };
    context.prepared(palette, move |palette| Ok(colours(palette))).await
}

impl Classic {
    pub fn apply(&self, image: &Thumbnail) -> Feature {
        match self {
            Self::Visterms(palette, codebook) => Feature::Visterms(
                codebook.nearest(&image.blocks(palette)).into_iter().map(|visterm| visterm as u16).collect(),
            ),
            Self::Regions => Feature::Regions(Descriptors { cols: REGION_COLS, values: image.regions() }),
            Self::Histograms => Feature::Histograms(
                image.histograms().map(|values| Descriptors { cols: values.len(), values }).into(),
            ),
            Self::PixelSample => Feature::Sample(Descriptors { cols: 3, values: image.sample_pixels() }),
            Self::BlockSample(palette) => Feature::Sample(Descriptors {
                cols: block_cols(palette.len()),
                values: image.blocks(palette),
            }),
        }
    }
}
