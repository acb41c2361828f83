use ::tiff::encoder::{TiffEncoder, colortype};
use ::tiff::tags::Tag;
use image::codecs::png::PngEncoder;
use image::{ImageEncoder, Rgba, RgbaImage, imageops};
use moxcms::ColorProfile;

use super::*;

fn tiff<C: colortype::ColorType>(samples: &[C::Inner], orientation: u16) -> Vec<u8>
where
    [C::Inner]: ::tiff::encoder::TiffValue,
{
    let mut bytes = Cursor::new(Vec::new());
    let mut encoder = TiffEncoder::new(&mut bytes).unwrap();
    let mut page = encoder.new_image::<C>(104, 72).unwrap();
    page.encoder().write_tag(Tag::Orientation, orientation).unwrap();
    page.write_data(samples).unwrap();
    bytes.into_inner()
}

fn png_with(image: &RgbImage, describe: impl FnOnce(&mut PngEncoder<&mut Vec<u8>>)) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut encoder = PngEncoder::new(&mut bytes);
    describe(&mut encoder);
    image.write_with_encoder(encoder).unwrap();
    bytes
}

fn cards() -> Vec<(&'static str, Vec<u8>, f64)> {
    let deep = DynamicImage::from(card());
    let inks: Vec<u8> = card().pixels().flat_map(|&Rgb([r, g, b])| [!r, !g, !b, 0]).collect();
    // The sequence parameter set alone then says how to read the samples.
    let mut undescribed = fixture("10-bit-709.heic");
    let colour_box = memchr::memmem::find(&undescribed, b"colr").unwrap();
    undescribed[colour_box..][..4].copy_from_slice(b"free");
    let mut cards = vec![
        ("PNG", encode(card(), ImageFormat::Png), 0.0),
        ("16-bit PNG", encode(deep.to_rgba16(), ImageFormat::Png), 0.0),
        ("WebP", encode(card(), ImageFormat::WebP), 0.0),
        ("BMP", encode(card(), ImageFormat::Bmp), 0.0),
        ("GIF", encode(card(), ImageFormat::Gif), 6.0),
        ("TIFF", tiff::<colortype::RGB8>(&card(), 1), 0.0),
        ("16-bit TIFF", tiff::<colortype::RGB16>(&deep.to_rgb16(), 1), 0.0),
        ("float TIFF", tiff::<colortype::RGB32Float>(&deep.to_rgb32f(), 1), 0.0),
        ("CMYK TIFF", tiff::<colortype::CMYK8>(&inks, 1), 0.0),
        ("HEIC without a colour box", undescribed, 2.0),
    ];
    let fixtures = ["lossy.webp", "ycbcr.tif", "grid.heic", "10-bit-709.heic"];
    cards.extend(fixtures.map(|name| (name, fixture(name), 2.0)));
    cards.push(("palette.tif", fixture("palette.tif"), 4.5));
    cards
}

#[test]
fn every_format_gives_the_picture() {
    for (name, file, tolerance) in cards() {
        assert_eq!(sniff(&file[..100]), Content::Image, "{name}");
        assert_close(name, &decode(&file, FULL_SIZE).unwrap(), &card(), tolerance);
    }
}

#[test]
fn every_format_reports_a_cut() {
    for (name, file, _) in cards() {
        assert_eq!(decode(&file[..file.len() * 6 / 10], 224), Err(DecodeError::CutShort), "{name}");
    }
}

#[test]
fn shrinking_averages_and_keeps_the_side_asked_for() {
    let file = encode(card(), ImageFormat::Png);
    assert_close("a quarter", &decode(&file, 9).unwrap(), &imageops::thumbnail(&card(), 26, 18), 0.5);
    assert!((1..=72).all(|side| decode(&file, side).unwrap().height() >= side));
}

#[test]
fn what_lies_under_transparent_pixels_is_never_seen() {
    let files = [0, 200].map(|hidden| {
        let pixel =
            |x, y| if (x + y) % 3 == 0 { Rgba([hidden, 9, hidden, 0]) } else { Rgba([0, 100, 255, 51]) };
        encode(RgbaImage::from_fn(30, 30, pixel), ImageFormat::Png)
    });
    assert_eq!(decode(&files[0], 5), decode(&files[1], 5));
    assert_eq!(decode(&files[1], FULL_SIZE).unwrap().as_raw()[..6], [255, 255, 255, 204, 224, 255]);
}

#[test]
fn each_container_is_turned_upright() {
    let png = png_with(&imageops::rotate270(&card()), |encoder| encoder.set_exif_metadata(exif(6)).unwrap());
    assert_close("PNG", &decode(&png, FULL_SIZE).unwrap(), &card(), 0.0);
    let upside_down = tiff::<colortype::RGB8>(&imageops::rotate180(&card()), 3);
    assert_close("TIFF", &decode(&upside_down, FULL_SIZE).unwrap(), &card(), 0.0);
    let mut cut_out = card();
    imageops::replace(&mut cut_out, &RgbImage::from_pixel(40, 32, Rgb([255; 3])), 64, 0);
    for name in ["turned-alpha.avif", "turned-alpha.heic"] {
        assert_close(name, &decode(&fixture(name), FULL_SIZE).unwrap(), &cut_out, 2.0);
    }
}

#[test]
fn profiles_convert_to_srgb() {
    let decoded = |image: &RgbImage, profile: ColorProfile| {
        let file = png_with(image, |encoder| encoder.set_icc_profile(profile.encode().unwrap()).unwrap());
        decode(&file, FULL_SIZE).unwrap()
    };
    assert_close("sRGB", &decoded(&card(), ColorProfile::new_srgb()), &card(), 0.0);
    // sRGB's pure red, in the coordinates of Display P3.
    let red = RgbImage::from_pixel(1, 1, Rgb([234, 51, 35]));
    let expected = RgbImage::from_pixel(1, 1, Rgb([255, 0, 0]));
    assert_close("P3", &decoded(&red, ColorProfile::new_display_p3()), &expected, 2.0);
    let by_code = |samples: [u8; 3], primaries, transfer| {
        let profile = colour::Profile::Cicp { primaries, transfer };
        colour::to_srgb(samples.to_vec(), raster::Channels::Rgb, Some(profile))
    };
    assert_close(
        "P3 by code",
        &RgbImage::from_raw(1, 1, by_code([234, 51, 35], 12, 13)).unwrap(),
        &expected,
        2.0,
    );
    // PQ's reference white is at 58% of its range, and must not come out as a dim grey.
    assert!(by_code([148; 3], 9, 16).iter().all(|sample| (215..240).contains(sample)));
}

#[test]
fn refusals_name_their_cause() {
    let mut twelve_bit = fixture("baseline.jpg");
    let frame = memchr::memmem::find(&twelve_bit, b"\xff\xc0").unwrap();
    twelve_bit[frame + 4] = 12;
    let mut vast = encode(card(), ImageFormat::Gif);
    vast[6..10].fill(0xff);
    for (file, cause) in [
        (vec![], "the file is empty"),
        (b"<html>Not found</html>".to_vec(), "not an image"),
        (b"\xff\x0a....".to_vec(), "not supported: JPEG XL"),
        (twelve_bit, "not supported: 12-bit JPEG"),
        (fixture("422.heic"), "not supported: HEIC with 4:2:2"),
        (vast, "65535 x 65535 pixels is past the limit"),
    ] {
        let error = decode(&file, 224).unwrap_err().to_string();
        assert!(error.starts_with(cause), "{error}");
    }
}

#[test]
fn content_tells_images_from_other_files() {
    for (head, content) in [
        (&b"\0\0\0\x18ftypmif1\0\0\0\0mif1heic"[..], Content::Image),
        (b"\0\0\0\x14ftypqt  \0\0\0\0qt  heic", Content::Video),
        (b"RIFF\0\0\0\0AVI LIST", Content::Video),
        (b"\0\0\0\x18ftypcrx \0\0\0\x01crx isom", Content::Raw),
        (b"II*\0\x10\0\0\0CR\x02\0", Content::Raw),
        (b"II*\0\x08\0\0\0\x01\0\x12\xc6\x01\0\x04\0\0\0\x01\x04\0\0", Content::Raw),
        (b"BMW service record, 2019", Content::Other),
        (b"", Content::Other),
    ] {
        assert_eq!(sniff(head), content, "{}", head.escape_ascii());
    }
}
