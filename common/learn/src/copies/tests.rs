use super::*;

const WIDTH: usize = 200;
const HEIGHT: usize = 150;

/// Smooth random texture at three scales, defined everywhere so that it can be viewed at any angle.
fn scene(seed: u64) -> impl Fn(f32, f32) -> f32 + Copy {
    let lattice = move |x: f32, y: f32, layer: u64| {
        let place = (x as i64 * 7919 + y as i64 * 104_729) as u64;
        fastrand::Rng::with_seed(place.wrapping_mul(0x9e37_79b9_7f4a_7c15) ^ (seed << 8 | layer)).f32()
    };
    let noise = move |x: f32, y: f32, layer: u64| {
        let (left, top) = (x.floor(), y.floor());
        let row =
            |y: f32| lattice(left, y, layer) * (left + 1.0 - x) + lattice(left + 1.0, y, layer) * (x - left);
        row(top) * (top + 1.0 - y) + row(top + 1.0) * (y - top)
    };
    move |x, y| [5.0, 11.0, 23.0].iter().zip(0..).map(|(size, i)| 85.0 * noise(x / size, y / size, i)).sum()
}

fn photo(grey: impl Fn(f32, f32) -> f32) -> Sift {
    let pixels = (0..WIDTH * HEIGHT).map(|i| grey((i % WIDTH) as f32 + 0.5, (i / WIDTH) as f32 + 0.5) as u8);
    Sift::of_grey(&pixels.collect::<Vec<_>>(), WIDTH, 600)
}

/// The same bands at the top and the bottom, so that their keypoints span the whole image.
fn captioned(grey: impl Fn(f32, f32) -> f32) -> Sift {
    photo(|x, y| if (22.0..128.0).contains(&y) { grey(x, y) } else { 2.0 * scene(99)(x, y) - 128.0 })
}

fn found(index: &CopyIndex, query: &Sift) -> Vec<u32> {
    let mut images: Vec<_> = index.originals(query).iter().map(|original| original.id).collect();
    images.sort();
    images
}

#[test]
fn edited_copies_are_found_and_other_photos_are_not() {
    let index = CopyIndex::build((0..6).map(|seed| photo(scene(seed))).collect());
    let original = scene(3);
    let (sin, cos) = 0.5f32.sin_cos();
    let copies = [
        photo(|x, y| original(40.0 + x / 2.0, 30.0 + y / 2.0)),
        photo(|x, y| original(1.8 * x, 1.8 * y)),
        photo(|x, y| original(50.0 + x * cos - y * sin, x * sin + y * cos - 40.0)),
        photo(|x, y| 40.0 + 0.6 * original(x, y)),
        captioned(original),
    ];
    for copy in &copies {
        assert_eq!(found(&index, copy), [3]);
    }
    assert!(found(&index, &photo(scene(7))).is_empty());
}

#[test]
fn an_original_is_found_however_often_it_is_in_the_reference() {
    let (original, copy) = (photo(scene(1)), photo(|x, y| scene(1)(20.0 + 0.7 * x, 0.7 * y)));
    let twice = CopyIndex::build(vec![original.clone(), photo(scene(2)), original.clone()]);
    assert_eq!(found(&twice, &copy), [0, 2]);
    assert!(!found(&CopyIndex::build(vec![original; 40]), &copy).is_empty());
}

#[test]
fn a_shared_caption_neither_makes_nor_hides_a_copy() {
    let index = CopyIndex::build((0..4).map(|seed| captioned(scene(seed))).collect());
    assert!(found(&index, &captioned(scene(5))).is_empty());
    assert_eq!(found(&index, &captioned(scene(2))), [2]);
}

#[test]
fn images_without_keypoints_match_nothing() {
    let (blank, textured) = (photo(|_, _| 90.0), photo(scene(1)));
    let index = CopyIndex::build(vec![blank.clone(), textured.clone(), blank.clone()]);
    assert!(found(&index, &blank).is_empty());
    assert_eq!(found(&index, &textured), [1]);
    for images in [vec![], vec![blank]] {
        assert!(found(&CopyIndex::build(images), &textured).is_empty());
    }
}

#[test]
fn searching_every_leaf_is_exact() {
    let mut random = fastrand::Rng::with_seed(1);
    for count in [1, 31, 32, 33, 700] {
        let mut points: Vec<Point> =
            (0..=count).map(|_| std::array::from_fn(|_| random.u8(110..140))).collect();
        let query = points.remove(0);
        let distance =
            |point: &Point| point.iter().zip(query).map(|(a, b)| u16::from(a.abs_diff(b)).pow(2)).sum();
        let mut expected: Vec<u16> = points.iter().map(distance).collect();
        expected.sort();
        expected.truncate(5);

        let tree = KdTree::build(points.clone());
        let nearest = tree.nearest(&query, 5, count);
        assert_eq!(nearest.iter().map(|&(distance, _)| distance).collect::<Vec<_>>(), expected);
        assert!(nearest.iter().all(|&(found, id)| distance(&points[id as usize]) == found));
        assert!(points.iter().zip(0..).all(|(point, id)| tree.point(id) == *point));
    }
}

#[test]
fn ransac_recovers_a_map_that_a_third_of_the_pairs_fit() {
    use tagmill_vision::sift::Keypoint;
    let mut random = fastrand::Rng::with_seed(2);
    let mut anywhere = || Keypoint { x: 500.0 * random.f32(), y: 400.0 * random.f32(), scale: 0, angle: 0 };
    let pairs = (0..90).map(|i| {
        let (from, other) = (anywhere(), anywhere());
        let (x, y) = (0.8 * from.x + 0.3 * from.y + other.x / 250.0, 0.7 * from.y - 0.2 * from.x + 50.0);
        Pair { from, to: if i % 3 == 0 { Keypoint { x, y, ..other } } else { other }, weight: 1.0 }
    });
    let (affine, inliers) = ransac::align(&pairs.collect::<Vec<_>>()).unwrap();
    let [x, y] = affine.apply([250.0, 200.0]);
    assert!(inliers == 30 && (x - 261.0).hypot(y - 140.0) < 0.4, "{inliers} inliers, ({x}, {y})");
}
