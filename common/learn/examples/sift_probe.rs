//! Runs SIFT or the kd-tree on raw files, for `scripts/quality/sift.py` to set beside OpenCV.

use std::error::Error;
use std::hint::black_box;
use std::io::Write;

use tagmill_learn::copies::{DIMENSIONS, KdTree};
use tagmill_vision::sift::Sift;

const USAGE: &str = "sift_probe sift GREY WIDTH KEYPOINTS REPEATS | tree POINTS QUERIES LEAVES REPEATS";

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [command, input, second, limit, repeats] = &arguments[..] else { return Err(USAGE.into()) };
    let (input, limit, repeats) = (std::fs::read(input)?, limit.parse()?, repeats.parse::<usize>()?);
    let mut output = Vec::new();
    if command == "sift" {
        // Rows of floats: x, y and the descriptor.
        let mut sift = Sift::default();
        for _ in 0..repeats {
            sift = black_box(Sift::of_grey(&input, second.parse()?, limit));
        }
        for (point, descriptor) in sift.layout.keypoints.iter().zip(&sift.descriptors) {
            output
                .extend([point.x, point.y].iter().chain(&descriptor.values()).flat_map(|v| v.to_le_bytes()));
        }
    } else {
        // Each query's squared distance to the nearest point found.
        let (tree, queries) = (KdTree::build(input.as_chunks().0.to_vec()), std::fs::read(second)?);
        for query in (0..repeats).flat_map(|_| queries.as_chunks::<DIMENSIONS>().0) {
            output.extend(tree.nearest(query, 2, limit)[0].0.to_le_bytes());
        }
    }
    Ok(std::io::stdout().write_all(&output)?)
}
