mod formats;
mod jpeg;

use std::io::Cursor;
use std::path::{Path, PathBuf};

use image::{DynamicImage, ImageFormat, Rgb, RgbImage};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use super::*;

const FULL_SIZE: u32 = u32::MAX;

/// The picture in every fixture: no turn or flip leaves it the same.
fn card() -> RgbImage {
    RgbImage::from_fn(104, 72, |x, y| {
        Rgb([2 * x + 20, 3 * y + 20, if x < 32 && y < 32 { 220 } else { 60 + x * y % 7 }].map(|v| v as u8))
    })
}

fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src/decode/tests/fixtures")
}

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(fixtures().join(name)).unwrap()
}

fn encode(image: impl Into<DynamicImage>, format: ImageFormat) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    image.into().write_to(&mut bytes, format).unwrap();
    bytes.into_inner()
}

fn exif(orientation: u8) -> Vec<u8> {
    [b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0", &[orientation, 0, 0, 0, 0, 0, 0, 0][..]].concat()
}

#[track_caller]
fn assert_close(name: &str, image: &RgbImage, expected: &RgbImage, tolerance: f64) {
    assert_eq!(image.dimensions(), expected.dimensions(), "{name}");
    let total: f64 = image.iter().zip(expected.iter()).map(|(a, b)| f64::from(a.abs_diff(*b))).sum();
    let mean = total / image.len() as f64;
    assert!(mean <= tolerance, "{name} is off by {mean:.2} on average");
}

fn fuzz_config() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() }
}

/// One of `files` with a few bytes changed, more often in its headers, and sometimes cut.
fn mutated(files: Vec<Vec<u8>>) -> impl Strategy<Value = Vec<u8>> {
    let byte = prop_oneof![any::<u8>(), select(vec![0, 1, 0x11, 0xff, 0xd0, 0xd9, 0xda])];
    let edits = prop::collection::vec((any::<Index>(), any::<bool>(), byte), 1..5);
    (select(files), edits, prop::option::weighted(0.2, any::<Index>())).prop_map(|(mut file, edits, cut)| {
        for (at, in_header, byte) in edits {
            let at = at.index(if in_header { file.len().min(500) } else { file.len() });
            file[at] = byte;
        }
        file.truncate(cut.map_or(file.len(), |cut| cut.index(file.len())));
        file
    })
}

proptest! {
    #![proptest_config(fuzz_config())]

    /// These go round the net that catches panics, so a panic fails them.
    #[test]
    fn fuzz_jpeg(
        file in mutated(jpeg::FIXTURES.map(fixture).to_vec()),
        min_side in select(vec![2, 16, 224]),
    ) {
        if let Ok(image) = decode_format(&file, min_side) {
            prop_assert!(!image.is_empty());
        }
    }

    #[test]
    fn fuzz_heic_and_tiff(
        file in mutated(["grid.heic", "turned-alpha.heic", "palette.tif", "ycbcr.tif"].map(fixture).to_vec()),
    ) {
        if let Ok(image) = decode_format(&file, 16) {
            prop_assert!(!image.is_empty());
        }
    }

    /// A panic inside the AV1 decoder cannot unwind, and would abort the test.
    #[test]
    fn fuzz_other_formats(file in mutated(vec![
        fixture("turned-alpha.avif"),
        fixture("lossy.webp"),
        encode(card(), ImageFormat::Gif),
        encode(card(), ImageFormat::Png),
    ])) {
        let decoded = decode(&file, 16);
        prop_assert!(decoded.is_err() || sniff(&file) == Content::Image);
    }
}

#[test]
fn samples_decode_or_name_what_is_lacking() {
    let Ok(folders) = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/data/formats").read_dir()
    else {
        return;
    };
    let (mut lacking, mut landscapes) = (Vec::new(), Vec::new());
    for file in folders.flat_map(|folder| folder.unwrap().path().read_dir()).flatten() {
        let path = file.unwrap().path();
        let Some(bytes) = std::fs::read(&path).ok().filter(|bytes| sniff(bytes) == Content::Image) else {
            continue;
        };
        match decode(&bytes, 224) {
            Ok(image) if path.to_string_lossy().contains("Landscape_") => landscapes.push(image),
            Ok(_) => {}
            Err(DecodeError::Unsupported(feature)) => lacking.push(feature),
            Err(error) => panic!("{}: {error}", path.display()),
        }
    }
    assert_eq!(lacking, ["12-bit JPEG"]);
    assert_eq!(landscapes.len(), 8);
    // Each has its own number printed on it.
    landscapes.iter().for_each(|image| assert_close("an orientation", image, &landscapes[0], 4.0));
}
