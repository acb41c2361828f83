use image::imageops;
use image::metadata::Orientation;

use super::*;

pub(super) const FIXTURES: [&str; 7] =
    ["baseline.jpg", "restarts.jpg", "progressive.jpg", "rgb.jpg", "cmyk.jpg", "ycck.jpg", "grey.jpg"];
/// These take the path through the DC coefficients alone, and the general one.
const MIN_SIDES: [u32; 2] = [5, FULL_SIZE];

fn segment(marker: u8, body: &[u8]) -> Vec<u8> {
    [&[0xff, marker], &(body.len() as u16 + 2).to_be_bytes(), body].concat()
}

fn with_segment(jpeg: &[u8], segment: &[u8]) -> Vec<u8> {
    [&jpeg[..2], segment, &jpeg[2..]].concat()
}

/// Three full-size components of mid grey: each code is one zero bit.
fn flat(width: u16, height: u16, progressive: bool) -> Vec<u8> {
    let frame =
        [&[8][..], &height.to_be_bytes(), &width.to_be_bytes(), b"\x03\x01\x11\0\x02\x11\0\x03\x11\0"];
    let table = |class| segment(0xc4, &[&[class, 1][..], &[0; 16]].concat());
    let blocks = 3 * usize::from(width.div_ceil(8)) * usize::from(height.div_ceil(8));
    let (marker, last, bits) = if progressive { (0xc2, 0, blocks) } else { (0xc0, 63, 2 * blocks) };
    [
        vec![0xff, 0xd8],
        segment(0xdb, &[&[0][..], &[1; 64]].concat()),
        segment(marker, &frame.concat()),
        table(0x00),
        table(0x10),
        segment(0xda, &[3, 1, 0, 2, 0, 3, 0, 0, last, 0]),
        vec![0; bits.div_ceil(8)],
        vec![0xff, 0xd9],
    ]
    .concat()
}

#[test]
fn every_encoding_gives_the_picture_at_every_scale() {
    for name in FIXTURES {
        let mut expected = card();
        if name == "grey.jpg" {
            let luma = |&Rgb([r, g, b]): &Rgb<u8>| {
                0.299 * f32::from(r) + 0.587 * f32::from(g) + 0.114 * f32::from(b)
            };
            expected.pixels_mut().for_each(|pixel| *pixel = Rgb([luma(pixel).round() as u8; 3]));
        }
        // The first three have subsampled chroma, and the card's changes steeply.
        let coarse = if FIXTURES[..3].contains(&name) { 6.5 } else { 1.5 };
        for (min_side, factor, tolerance) in
            [(FULL_SIZE, 1, 2.0), (18, 4, 2.5), (9, 8, coarse), (5, 8, coarse)]
        {
            let expected = imageops::thumbnail(&expected, 104 / factor, 72 / factor);
            assert_close(name, &decode(&fixture(name), min_side).unwrap(), &expected, tolerance);
        }
    }
}

#[test]
fn a_cut_anywhere_in_the_data_is_reported() {
    for (name, min_side) in FIXTURES.into_iter().flat_map(|name| MIN_SIDES.map(|side| (name, side))) {
        let file = fixture(name);
        for length in (3..file.len() - 2).rev().step_by(7) {
            assert_eq!(decode(&file[..length], min_side), Err(DecodeError::CutShort), "{name} at {length}");
        }
        let zero_filled = [&file[..file.len() * 6 / 10], &vec![0; file.len()]].concat();
        assert_eq!(decode(&zero_filled, min_side), Err(DecodeError::CutShort), "{name}");
    }
}

#[test]
fn an_end_marker_does_not_pass_off_half_an_image() {
    for (name, min_side) in
        ["baseline.jpg", "restarts.jpg"].into_iter().flat_map(|n| MIN_SIDES.map(|s| (n, s)))
    {
        let file = fixture(name);
        let patched = [&file[..file.len() * 7 / 10], &[0xff, 0xd9]].concat();
        assert!(matches!(decode(&patched, min_side), Err(DecodeError::Damaged(_))), "{name}");
    }
}

#[test]
fn faults_outside_the_image_data_change_nothing() {
    let mut overlong = segment(0xe1, &[b"Exif\0\0", &fixture("grey.jpg")[..]].concat());
    overlong[2..4].copy_from_slice(&[0, 8]);
    for (name, min_side) in FIXTURES.into_iter().flat_map(|name| MIN_SIDES.map(|side| (name, side))) {
        let file = fixture(name);
        let whole = decode(&file, min_side).unwrap();
        for (fault, variant) in [
            ("no end marker", file[..file.len() - 2].to_vec()),
            ("a trailer", [&file[..], b"\0\0\0\x18ftypmp42", &fixture("grey.jpg")].concat()),
            ("damaged EXIF", with_segment(&file, &segment(0xe1, b"Exif\0\0MM\0*\xff\xff\xff\xf0"))),
            ("a damaged profile", with_segment(&file, &segment(0xe2, b"ICC_PROFILE\0\x01\x01nonsense"))),
            ("a thumbnail outside its segment", with_segment(&file, &overlong)),
        ] {
            assert!(decode(&variant, min_side).as_ref() == Ok(&whole), "{name} with {fault}");
        }
    }
}

#[test]
fn all_eight_orientations_are_applied() {
    let file = fixture("baseline.jpg");
    for code in 1..=8 {
        let mut expected = DynamicImage::from(decode(&file, FULL_SIZE).unwrap());
        expected.apply_orientation(Orientation::from_exif(code).unwrap());
        let turned = with_segment(&file, &segment(0xe1, &[b"Exif\0\0", &exif(code)[..]].concat()));
        assert_close("a turn", &decode(&turned, FULL_SIZE).unwrap(), &expected.into_rgb8(), 0.0);
    }
}

#[test]
fn a_profile_in_several_segments_is_applied() {
    let profile = moxcms::ColorProfile::new_pro_photo_rgb().encode().unwrap();
    let (first, second) = profile.split_at(100);
    let part = |index, bytes| segment(0xe2, &[&b"ICC_PROFILE\0"[..], &[index, 2], bytes].concat());
    let file = with_segment(&flat(8, 8, false), &[part(2, second), part(1, first)].concat());
    // 128 at gamma 1.8 is 146 in sRGB.
    let expected = RgbImage::from_pixel(8, 8, Rgb([146; 3]));
    assert_close("ProPhoto", &decode(&file, FULL_SIZE).unwrap(), &expected, 1.0);
}

#[test]
fn two_hundred_megapixels_fit_and_more_is_refused_from_the_header() {
    for progressive in [false, true] {
        let image = decode(&flat(16_320, 12_240, progressive), 224).unwrap();
        assert!(image.height() >= 224 && image.height() < 1000 && image.iter().all(|&sample| sample == 128));
        let error = decode(&flat(20_000, 20_000, progressive)[..100], 224).unwrap_err();
        assert!(error.to_string().starts_with("20000 x 20000 pixels is past the limit of 250 megapixels"));
    }
    let at_full_size = decode(&flat(16_320, 12_240, true), FULL_SIZE);
    assert!(matches!(at_full_size, Err(DecodeError::TooMuchMemory { .. })));
}
