//! Small generated photos: one colour above, another below, and noise that makes each unique.

use std::io::Cursor;

use image::{ImageFormat, Rgb, RgbImage};

pub const COLOURS: [(&str, [u8; 3]); 6] = [
    ("red", [200, 20, 20]),
    ("green", [20, 170, 20]),
    ("blue", [20, 20, 200]),
    ("yellow", [210, 210, 20]),
    ("black", [10, 10, 10]),
    ("white", [215, 215, 215]),
];

fn colours(number: usize) -> [(&'static str, [u8; 3]); 2] {
    [COLOURS[number % 3], COLOURS[3 + number / 3 % 3]]
}

pub fn name(number: usize) -> String {
    format!("{number:06}.bmp")
}

pub fn words(number: usize) -> [&'static str; 2] {
    colours(number).map(|(word, _)| word)
}

pub fn photo(number: usize) -> Vec<u8> {
    let mut noise = fastrand::Rng::with_seed(number as u64);
    let pixel = |_, y: u32| Rgb(colours(number)[y as usize / 8].1.map(|channel| channel + noise.u8(..40)));
    let mut bytes = Cursor::new(Vec::new());
    RgbImage::from_fn(16, 16, pixel).write_to(&mut bytes, ImageFormat::Bmp).unwrap();
    bytes.into_inner()
}
