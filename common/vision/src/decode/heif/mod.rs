//! HEIC and AVIF: one container (ISO/IEC 23008-12) around HEVC or AV1 pictures, often a grid of them.

mod av1;
mod hevc;

use heic_rs::context::Context;
use heic_rs::ftyp::FileType;
use heic_rs::hevc::Frame;
use heic_rs::meta::iref::RefKind;
use heic_rs::props::ItemProps;
use heic_rs::{
    Brand, Grid, Image, MatrixCoefficients, Mirror, Nclx, PixelLayout, Range, Rotation, Transform,
};
use image::metadata::Orientation;

use super::budget::{self, Lease, MAX_PIXELS};
use super::colour::Profile;
use super::raster::{Channels, Raster};
use super::{DecodeError, Result};

/// A codec's planes and side tables, a 16-bit copy of the planes, and their RGB.
const PICTURE_BYTES_PER_PIXEL: u64 = 14;

impl From<heic_rs::Error> for DecodeError {
    fn from(error: heic_rs::Error) -> Self {
        match error {
            heic_rs::Error::Truncated(_) | heic_rs::Error::BoxTooLarge { .. } => Self::CutShort,
            heic_rs::Error::Unsupported(feature) => Self::unsupported(format!("HEIF: {feature}")),
            other => Self::damaged(other),
        }
    }
}

/// A colour description from the code points of ITU-T H.273.
fn nclx(primaries: u16, transfer: u16, matrix_code: u16, full_range: bool) -> Nclx {
    let range = if full_range { Range::Full } else { Range::Limited };
    Nclx { primaries, transfer, matrix: MatrixCoefficients::from_code(matrix_code), matrix_code, range }
}

/// An image item, as a grid of one tile if it is a single picture.
struct Item<'a> {
    properties: ItemProps<'a>,
    grid: Grid,
    tiles: Vec<u32>,
    /// No tile may decode to more.
    tile_pixels: u64,
}

pub(super) fn decode(bytes: &[u8], lease: &mut Lease) -> Result<Raster> {
    // `Context::open` refuses AVIF by its brand, although the container is the same.
    let ftyp = FileType { major: Brand::Mif1, effective: Brand::Mif1, minor_version: 0, compatible_count: 0 };
    let meta = heic_rs::meta::parse(bytes).map_err(|error| match error {
        heic_rs::Error::MissingBox("meta") => DecodeError::unsupported("a HEIF sequence with no still image"),
        other => other.into(),
    })?;
    let file = Context { file: bytes, ftyp, meta };
    let item = Item::open(&file, file.meta.primary)?;
    let alpha_id = file.alpha_item(file.meta.primary)?;
    let alpha = alpha_id.map(|id| Item::open(&file, id)).transpose()?;
    let size = (item.grid.output_width, item.grid.output_height);
    let tile_pixels = item.tile_pixels.max(alpha.as_ref().map_or(0, |alpha| alpha.tile_pixels));
    let channels = 3 + usize::from(alpha.is_some());
    let canvas_bytes = budget::check_size(size.0, size.1)? * channels as u64;
    lease.reserve(size, 1, canvas_bytes + tile_pixels * PICTURE_BYTES_PER_PIXEL)?;

    let mut raster = Raster::new(size, Channels::Rgb, vec![0; canvas_bytes as usize]);
    let colour = item.paint(&file, PixelLayout::Rgb8, &mut raster, channels, 0)?;
    if let Some(alpha) = alpha {
        alpha.paint(&file, PixelLayout::Gray8, &mut raster, channels, 3)?;
        let mut references = file.meta.refs.iter().filter(|reference| reference.from == file.meta.primary);
        raster.flatten(references.any(|reference| reference.kind == RefKind::Other(*b"prem")));
    }
    let cicp = Profile::Cicp { primaries: colour.primaries, transfer: colour.transfer };
    raster.profile = Some(item.properties.icc.map_or(cicp, |icc| Profile::Icc(icc.to_vec())));
    // These properties, not EXIF, orient a HEIF image. A crop always comes first.
    for transform in &item.properties.transforms {
        match *transform {
            Transform::Crop(aperture) => crop(&mut raster, aperture),
            Transform::Rotate(Rotation::None) => {}
            Transform::Rotate(Rotation::Ccw90) => raster.turns.push(Orientation::Rotate270),
            Transform::Rotate(Rotation::Ccw180) => raster.turns.push(Orientation::Rotate180),
            Transform::Rotate(Rotation::Ccw270) => raster.turns.push(Orientation::Rotate90),
            // The parser's names are the reverse of what libheif and libavif write and read.
            Transform::Mirror(Mirror::LeftRight) => raster.turns.push(Orientation::FlipVertical),
            Transform::Mirror(Mirror::TopBottom) => raster.turns.push(Orientation::FlipHorizontal),
        }
    }
    Ok(raster)
}

/// Crops in place. An aperture that lies outside the image is ignored.
fn crop(raster: &mut Raster, aperture: heic_rs::props::simple::Clap) {
    let Ok((left, top, width, height)) = heic_rs::transform::crop_rect(raster.width, raster.height, aperture)
    else {
        return;
    };
    let row = 3 * width as usize;
    for y in 0..height as usize {
        let start = 3 * ((top as usize + y) * raster.width as usize + left as usize);
        raster.samples.copy_within(start..start + row, y * row);
    }
    raster.samples.truncate(row * height as usize);
    (raster.width, raster.height) = (width, height);
}

impl<'a> Item<'a> {
    fn open(file: &Context<'a>, id: u32) -> Result<Self> {
        let mut properties = file.props(id)?;
        let (output_width, output_height) = file.coded_size(id, &properties)?;
        budget::check_size(output_width, output_height)?;
        let (grid, tiles) =
            file.grid(id)?.unwrap_or((Grid { rows: 1, columns: 1, output_width, output_height }, vec![id]));
        let first = file.props(tiles[0])?;
        let (width, height) = file.coded_size(tiles[0], &first)?;
        if budget::check_size(width, height)? * tiles.len() as u64 > 2 * MAX_PIXELS {
            return Err(DecodeError::damaged("its tiles cover far more than the image"));
        }
        properties.icc = properties.icc.or(first.icc);
        properties.nclx = properties.nclx.or(first.nclx);
        // Codecs pad a picture to whole blocks.
        Ok(Self { properties, grid, tiles, tile_pixels: u64::from(width + 128) * u64::from(height + 128) })
    }

    fn decode_tile(&self, file: &Context, id: u32) -> Result<(Frame, Nclx)> {
        let data = file.item_data(id)?;
        match &file.meta.item(id).ok_or(heic_rs::Error::MissingItem(id))?.item_type {
            b"hvc1" => hevc::decode(&file.props(id)?, &data, self.tile_pixels),
            b"av01" => av1::decode(data.into_owned(), self.tile_pixels),
            other => Err(DecodeError::unsupported(format!("HEIF with `{}` images", other.escape_ascii()))),
        }
    }

    /// Decodes a tile at a time into the canvas's channels from `first_channel` on, and returns their colour.
    fn paint(
        &self,
        file: &Context,
        layout: PixelLayout,
        canvas: &mut Raster,
        channels: usize,
        first_channel: usize,
    ) -> Result<Nclx> {
        let (mut colour, mut tile_size) = (Nclx::default(), None);
        for (index, &id) in (0..).zip(&self.tiles) {
            let (frame, coded_colour) = self.decode_tile(file, id)?;
            let (width, height) = *tile_size.get_or_insert((frame.width, frame.height));
            let covers =
                width * self.grid.columns >= canvas.width && height * self.grid.rows >= canvas.height;
            if !covers || (width, height) != (frame.width, frame.height) {
                return Err(DecodeError::damaged("its pictures do not cover the image"));
            }
            colour = self.properties.nclx.unwrap_or(coded_colour);
            if colour.matrix == MatrixCoefficients::Unspecified {
                colour.matrix = MatrixCoefficients::Bt601;
            }
            if let MatrixCoefficients::Other(code @ (8 | 10..)) = colour.matrix {
                return Err(DecodeError::unsupported(format!("HEIF with colour matrix {code}")));
            }
            let tile = heic_rs::color::convert(&frame, None, colour, layout, self.tile_pixels, Some(1))?;
            let corner = (index % self.grid.columns * width, index / self.grid.columns * height);
            copy_tile(&tile, corner, canvas, channels, first_channel);
        }
        Ok(colour)
    }
}

fn copy_tile(
    tile: &Image,
    (left, top): (u32, u32),
    canvas: &mut Raster,
    channels: usize,
    first_channel: usize,
) {
    let own = tile.layout.channels();
    let rows = canvas.samples.chunks_exact_mut(canvas.width as usize * channels).skip(top as usize);
    for (row, source) in rows.zip(tile.data.chunks_exact(tile.row_bytes())) {
        let row = &mut row[left.min(canvas.width) as usize * channels..];
        if own == channels {
            let length = row.len().min(source.len());
            row[..length].copy_from_slice(&source[..length]);
        } else {
            for (pixel, source) in row.chunks_exact_mut(channels).zip(source.chunks_exact(own)) {
                pixel[first_channel..][..own].copy_from_slice(source);
            }
        }
    }
}
