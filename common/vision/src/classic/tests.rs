use image::{Rgb, RgbImage};

use super::*;

const BLACK_AND_RED: [[f32; 3]; 2] = [[0.0; 3], [255.0, 0.0, 0.0]];

fn noise(length: usize) -> Vec<u8> {
    let states = std::iter::successors(Some(7u32), |state| {
        Some(state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223))
    });
    states.map(|state| (state >> 24) as u8).take(length).collect()
}

fn assert_near(found: &[f32], expected: &[f32], tolerance: f32) {
    assert_eq!(found.len(), expected.len());
    assert!(
        found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance),
        "{found:?} is not {expected:?}"
    );
}

#[test]
fn patterns_match_bilinear_sampling_on_the_circle() {
    let (width, height) = (45, 30);
    let grey = noise(width * height);
    let pixel =
        |x: f64, y: f64| f64::from(grey[(y as usize).min(height - 1) * width + (x as usize).min(width - 1)]);
    let sample = |x: f64, y: f64| {
        let row = |y: f64| {
            pixel(x.floor(), y) * (x.floor() + 1.0 - x) + pixel(x.floor() + 1.0, y) * (x - x.floor())
        };
        row(y.floor()) * (y.floor() + 1.0 - y) + row(y.floor() + 1.0) * (y - y.floor())
    };
    for (index, code) in lbp::codes(&grey, width).into_iter().enumerate() {
        let (x, y) = ((index % width) as f64, (index / width) as f64);
        for bit in 0..8 {
            let (sin, cos) = (f64::from(bit) * std::f64::consts::FRAC_PI_4).sin_cos();
            let lead = sample(x + 2.0 * cos, y - 2.0 * sin) - pixel(x, y);
            // The weights are rounded to 128ths.
            assert!(lead.abs() < 0.25 || (code >> bit & 1 == 1) == (lead > 0.0), "bit {bit} at {x}, {y}");
        }
    }
    assert_eq!((lbp::UNIFORM[0], lbp::UNIFORM[255], lbp::UNIFORM[0b0101]), (0, 57, 58));
}

#[test]
fn a_pixel_takes_the_nearest_colour_of_the_palette() {
    let values = noise(3 * 150);
    let (palette, pixels) = values.as_chunks::<3>().0.split_at(50);
    let distance =
        |a: &[u8; 3], b: &[u8; 3]| (0..3).map(|i| u32::from(a[i].abs_diff(b[i])).pow(2)).sum::<u32>();
    let plain = pixels
        .iter()
        .map(|pixel| (0..50).min_by_key(|&index| distance(pixel, &palette[index as usize])).unwrap());
    let palette: Vec<_> = palette.iter().map(|colour| colour.map(f32::from)).collect();
    assert_eq!(blocks::nearest_colours(pixels, &palette), plain.collect::<Vec<u32>>());
}

#[test]
fn blocks_overlap_by_half() {
    let image = RgbImage::from_fn(192, 128, |x, _| Rgb([if x < 16 { 255 } else { 0 }, 0, 0]));
    let blocks = Thumbnail::new(&image).blocks(&BLACK_AND_RED);
    let blocks: Vec<_> = blocks.chunks(block_cols(2)).collect();
    assert_eq!(blocks.len(), 77);
    assert_near(&blocks[0][lbp::BINS..], &[0.5f32.sqrt(); 2], 1e-6);
    assert_near(&blocks[1][lbp::BINS..], &[1.0, 0.0], 1e-6);
    assert_eq!(blocks[76][usize::from(lbp::UNIFORM[255])], 1.0);
}

#[test]
fn colours_match_their_published_values() {
    assert_near(&colour::channels([255, 0, 0])[3..], &[0.5324, 0.8009, 0.6720, 0.0, 1.0, 1.0], 2e-3);
    assert_near(&colour::channels([0, 0, 255])[3..], &[0.3230, 0.7919, -1.0786, 2.0 / 3.0, 1.0, 1.0], 2e-3);
    assert_near(&colour::channels([119; 3])[3..], &[0.5003, 0.0, 0.0, 0.0, 0.0, 119.0 / 255.0], 2e-3);
}

#[test]
fn a_region_has_the_moments_and_direction_of_its_stripes() {
    let stripes = RgbImage::from_fn(192, 128, |x, _| Rgb([if x % 4 == 0 { 255 } else { 0 }, 0, 0]));
    let regions = Thumbnail::new(&stripes).regions();
    let region = &regions[7 * REGION_COLS..][..REGION_COLS];
    let red = [region[0], region[1], region[2], region[11], region[20]];
    assert_near(&red, &[0.25, 0.375, 0.25, 0.1875f32.sqrt(), 0.09375f32.cbrt()], 1e-4);
    let finest = &region[29..35];
    assert!(finest[0] > finest[1] && finest[1] > finest[2] && finest[3] < 1e-3, "{finest:?}");
}

#[test]
fn any_shape_gives_the_whole_grid_and_at_most_77_blocks() {
    for (width, height) in [(1, 1), (3000, 2), (2, 3000), (333, 500), (640, 480), (200, 190)] {
        let thumbnail =
            Thumbnail::new(&RgbImage::from_vec(width, height, noise(3 * (width * height) as usize)).unwrap());
        let (regions, blocks) = (thumbnail.regions(), thumbnail.blocks(&BLACK_AND_RED));
        assert_eq!(regions.len(), 24 * REGION_COLS);
        assert!((50..=77).contains(&(blocks.len() / block_cols(2))));
        assert!(regions.iter().chain(&blocks).all(|value| value.is_finite()));
    }
}

#[test]
fn histograms_share_out_the_whole_image() {
    let image = RgbImage::from_fn(192, 128, |x, _| Rgb([if x < 48 { 255 } else { 0 }, 0, 0]));
    let [texture, colour] = Thumbnail::new(&image).histograms();
    assert_near(&[texture.iter().map(|root| root * root).sum()], &[2.0], 1e-5);
    let used: Vec<f32> = colour.into_iter().filter(|&root| root > 0.0).collect();
    assert_near(&used, &[0.75f32.sqrt(), 0.5], 1e-6);
}
