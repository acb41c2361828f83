//! One AV1 picture, decoded on the calling thread.

use heic_rs::hevc::Frame;
use heic_rs::{ChromaFormat, Nclx};
use re_rav1d::pixel::YUVRange;
use re_rav1d::{Decoder, Error, Picture, PixelLayout, PlanarImageComponent, Settings};

use crate::decode::{DecodeError, Result};

pub(super) fn decode(data: Vec<u8>, max_pixels: u64) -> Result<(Frame, Nclx)> {
    let invalid = || DecodeError::damaged("its AV1 data is invalid");
    if data.is_empty() {
        return Err(invalid());
    }
    let picture = first_picture(data, max_pixels).map_err(|_| invalid())?;
    let chroma = match picture.pixel_layout() {
        PixelLayout::I400 => ChromaFormat::Monochrome,
        PixelLayout::I420 => ChromaFormat::Yuv420,
        PixelLayout::I422 => ChromaFormat::Yuv422,
        PixelLayout::I444 => ChromaFormat::Yuv444,
    };
    let (width, height) = (picture.width(), picture.height());
    let (chroma_width, _) = chroma.chroma_size(width, height);
    let frame = Frame {
        width,
        height,
        bit_depth: picture.bit_depth() as u8,
        chroma,
        y: samples(&picture, PlanarImageComponent::Y, width),
        cb: samples(&picture, PlanarImageComponent::U, chroma_width),
        cr: samples(&picture, PlanarImageComponent::V, chroma_width),
        y_stride: width,
        c_stride: chroma_width,
    };
    let colour = super::nclx(
        picture.color_primaries() as u16,
        picture.transfer_characteristic() as u16,
        picture.matrix_coefficients() as u16,
        picture.color_range() == YUVRange::Full,
    );
    Ok((frame, colour))
}

fn first_picture(data: Vec<u8>, max_pixels: u64) -> Result<Picture, Error> {
    let mut settings = Settings::new();
    settings.set_n_threads(1);
    settings.set_max_frame_delay(1);
    settings.set_all_layers(false);
    settings.set_frame_size_limit(max_pixels as u32);
    let mut decoder = Decoder::with_settings(&settings)?;
    match decoder.send_data(data, None, None, None) {
        Ok(()) | Err(Error::Again) => decoder.get_picture(),
        Err(error) => Err(error),
    }
}

fn samples(picture: &Picture, component: PlanarImageComponent, width: u32) -> Vec<u16> {
    // A monochrome picture has no chroma planes to ask for.
    if width == 0 {
        return Vec::new();
    }
    let (stride, height) = picture.plane_data_geometry(component);
    let width = width as usize;
    let mut samples = Vec::with_capacity(width * height as usize);
    for row in picture.plane(component).chunks_exact(stride as usize) {
        if picture.bit_depth() == 8 {
            samples.extend(row[..width].iter().map(|&sample| u16::from(sample)));
        } else {
            samples.extend(row.as_chunks().0[..width].iter().map(|&sample| u16::from_ne_bytes(sample)));
        }
    }
    samples
}
