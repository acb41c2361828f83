use std::f32::consts::TAU;

use super::*;

fn picture(width: usize, height: usize, grey: impl Fn(f32, f32) -> f32) -> Vec<u8> {
    (0..width * height).map(|i| grey((i % width) as f32 + 0.5, (i / width) as f32 + 0.5) as u8).collect()
}

fn ripples(x: f32, y: f32) -> f32 {
    128.0 + 50.0 * (x / 5.0 + (y / 13.0).sin() * 3.0).sin() + 50.0 * (y / 4.0 + x * x / 900.0).cos()
}

#[test]
fn a_spot_is_found_at_its_place_and_scale() {
    let strongest = |sigma: f32| {
        let spot =
            picture(120, 90, |x, y| 200.0 * (-0.5 * ((x - 70.3).hypot(y - 40.8) / sigma).powi(2)).exp());
        Sift::of_grey(&spot, 120, 10).layout.keypoints[0]
    };
    let (small, large) = (strongest(3.0), strongest(6.0));
    for found in [small, large] {
        assert!((found.x - 70.3).hypot(found.y - 40.8) < 0.25, "{found:?}");
    }
    assert!((15..=17).contains(&(large.scale - small.scale)));
}

#[test]
fn descriptors_follow_a_rotation() {
    let (sin, cos) = (0.1 * TAU).sin_cos();
    let turned_back = |x: f32, y: f32| {
        (80.0 + (x - 80.0) * cos + (y - 80.0) * sin, 80.0 - (x - 80.0) * sin + (y - 80.0) * cos)
    };
    let upright = Sift::of_grey(&picture(160, 160, ripples), 160, 500);
    let turned = picture(160, 160, |x, y| ripples(turned_back(x, y).0, turned_back(x, y).1));
    let turned = Sift::of_grey(&turned, 160, 500);

    let (mut central, mut matched) = (0, 0);
    for (point, descriptor) in turned.layout.keypoints.iter().zip(&turned.descriptors) {
        if (point.x - 80.0).hypot(point.y - 80.0) > 50.0 {
            continue;
        }
        let distance = |i: &usize| {
            let pairs = descriptor.values().into_iter().zip(upright.descriptors[*i].values());
            pairs.map(|(a, b)| (a - b).powi(2)).sum::<f32>().to_bits()
        };
        let nearest = upright.layout.keypoints[(0..upright.descriptors.len()).min_by_key(distance).unwrap()];
        let ((x, y), turn) = (turned_back(point.x, point.y), point.angle.wrapping_sub(nearest.angle));
        central += 1;
        matched += usize::from((nearest.x - x).hypot(nearest.y - y) < 1.0 && (22..=30).contains(&turn));
    }
    assert!(central >= 20 && matched * 10 >= central * 8, "{matched} of {central}");
}

#[test]
fn keypoints_depend_on_neither_the_last_image_nor_the_instruction_set() {
    let image = picture(131, 77, ripples);
    let plain = keypoints(&mut ScaleSpace::default(), &image, 131, 25);
    Sift::of_grey(&picture(300, 200, |x, y| ripples(y, x)), 300, 25);
    let vector = Sift::of_grey(&image, 131, 25);
    assert_eq!(vector.descriptors.len(), 25);
    assert_eq!((vector.layout.keypoints, vector.descriptors), plain);
}

#[test]
fn blank_and_thin_images_have_no_keypoints() {
    for grey in [0, 255] {
        assert!(Sift::of_grey(&[grey; 10_000], 100, 600).descriptors.is_empty());
    }
    for (width, height) in [(1, 1), (1, 300), (300, 1), (5, 5), (512, 5)] {
        assert!(Sift::of_grey(&picture(width, height, ripples), width, 600).descriptors.is_empty());
    }
}

#[test]
fn keypoints_lie_inside_an_image_of_any_shape() {
    for (width, height) in (6..70).step_by(3).flat_map(|width| [(width, 6), (width, 33), (13, width)]) {
        let noise = picture(width, height, |x, y| (x * 12.9 + y * y * 7.3).sin() * 1e4 % 255.0);
        for point in Sift::of_grey(&noise, width, 600).layout.keypoints {
            assert!((0.0..width as f32).contains(&point.x) && (0.0..height as f32).contains(&point.y));
        }
    }
}

#[test]
fn direction_is_within_a_thousandth_of_a_turn() {
    for turns in (0..1000).map(|step| (step as f32 + 0.5) / 1000.0) {
        let (y, x) = (turns * TAU).sin_cos();
        assert!((patch::direction(x, y) - turns).abs() < 1e-3);
    }
}

#[test]
fn a_large_image_is_shrunk_to_the_limit() {
    for ((width, height), expected) in [((800, 600), (512, 384)), ((1, 3000), (1, 512)), ((90, 70), (90, 70))]
    {
        let layout = Sift::new(&RgbImage::new(width, height), Settings::default()).layout;
        assert_eq!((layout.width, layout.height), expected);
    }
}
