//! Labels that images carry with them: Hugging Face metadata, sidecars, keywords, or their folders' names.

use std::collections::BTreeSet;
use std::ffi::OsStr;

use super::fetch::{Fetcher, in_parallel};
use super::labelled::{Collector, Labelled, Said, count};
use super::sidecars::{Found, Reader};
use super::table::Statement;
use super::text::{quote, split_list};
use super::{Carrier, Options, Reference, Result, bail, cells, locate, paths};
use crate::source::{Filter, Kind, Source, kind};
use crate::{Entry, Locator, Name, TextSource, export};

/// Folders that sort images without saying what is in them.
const NOT_CLASSES: [&str; 11] =
    ["train", "training", "val", "valid", "validation", "test", "testing", "images", "img", "data", "dcim"];

pub(super) fn read(labels: &OsStr, options: &Options, fetcher: &Fetcher) -> Result<Reference> {
    let mut images = locate::list(&Source::resolve(labels, Filter::default())?, fetcher)?;
    let root = paths::address(labels)?;
    let mut collector = Collector::default();
    if options.labels_from.is_none()
        && let Some((file, rows)) = metadata(&root, &images, options, fetcher, &mut collector)?
    {
        return locate::locate(rows, collector, &file, Some(labels), fetcher);
    }
    // Files such as LICENSE are listed, since only content tells them from images.
    let is_named = |entry: &Entry| kind::by_name(&entry.name) == Kind::Image;
    images.retain(|entry| is_named(entry) || is_binary(entry, fetcher));
    if images.is_empty() {
        bail!("there are no images in it");
    }

    let reader = Reader::new(fetcher);
    let allows = |carrier| options.labels_from.is_none_or(|chosen| chosen == carrier);
    let is_label = |found: &Found| !matches!(found, Found::Unreadable(_));
    let labelled = |found: &[Vec<Found>]| found.iter().filter(|found| found.iter().any(is_label)).count();
    let mut found =
        in_parallel(
            &images,
            |image| if allows(Carrier::Sidecars) { reader.texts(image) } else { Ok(Vec::new()) },
        )?;
    let mut carriers = Vec::from_iter((labelled(&found) > 0).then_some("text sidecars"));
    // A data set with captions is spared a look inside every image, and the stock keywords there.
    if allows(Carrier::Keywords) && labelled(&found) * 2 <= images.len() {
        let keywords = in_parallel(&images, |image| reader.keywords(image))?;
        carriers.extend((labelled(&keywords) > 0).then_some("XMP and IPTC keywords"));
        found.iter_mut().zip(keywords).for_each(|(found, keywords)| found.extend(keywords));
    }
    let mut unreadable = found.iter().flatten().filter_map(|found| match found {
        Found::Unreadable(problem) => Some(problem),
        _ => None,
    });
    if let Some(first) = unreadable.next() {
        collector
            .notes
            .push(format!("{} not read, such as {first}", count(1 + unreadable.count(), "sidecar")));
    }

    let classes = classes(&images);
    // The months in 2019/07/ are no classes either.
    let is_dated = |image: &&Entry| paths::parent(&image.name).to_text().split('/').any(is_date_or_roll);
    let are_classes = classes.iter().flatten().collect::<BTreeSet<_>>().len() > 1
        && classes.iter().filter(|classes| !classes.is_empty()).count() * 2 > images.len()
        && images.iter().filter(is_dated).count() * 2 < images.len();
    let carrying = labelled(&found);
    if options.labels_from == Some(Carrier::Folders)
        || options.labels_from.is_none() && are_classes && carrying == 0
    {
        carriers = vec!["class folders"];
        found = classes.into_iter().map(|class| class.into_iter().map(Found::Tag).collect()).collect();
    } else if carrying == 0 {
        bail!(
            "none of its {} has a label: no keywords or sidecars by a person, and no class folders; name a \
               label file instead{}",
            count(images.len(), "image"),
            collector.notes.iter().map(|note| format!(" ({note})")).collect::<String>()
        );
    } else if options.labels_from.is_none() && are_classes && carrying * 5 < images.len() {
        let (all, carriers) = (images.len(), carriers.join(" or "));
        bail!(
            "only {carrying} of its {all} images have {carriers}, and its folders may be classes; choose with \
               --labels-from folders, keywords or sidecars"
        );
    }
    collector.read_as = carriers.join(", and ");
    let said = interpret(&found, options, &mut collector)?;
    Ok(Labelled::new(images.into_iter().zip(said).collect(), collector, root))
}

fn is_binary(entry: &Entry, fetcher: &Fetcher) -> bool {
    let start = fetcher.read(entry, 0..entry.version.size.min(64));
    start.is_ok_and(|start| start.contains(&0))
}

/// The rows of the Hugging Face metadata files in the root and its splits, unless an export wrote them.
fn metadata(
    root: &Locator,
    images: &[Entry],
    options: &Options,
    fetcher: &Fetcher,
    collector: &mut Collector,
) -> Result<Option<(Locator, Vec<Statement>)>> {
    let loose = images.iter().filter(|image| image.locator.member.is_none()).map(|image| &image.name.0);
    let above = loose.flat_map(|name| {
        [0].into_iter().chain(memchr::memchr_iter(b'/', name).take(2)).map(|end| &name[..end])
    });
    let mut all: Option<(Locator, Vec<Statement>)> = None;
    let mut read = Vec::new();
    for folder in above.collect::<BTreeSet<_>>().into_iter().map(|folder| Name(folder.to_vec())) {
        for name in
            ["metadata.jsonl", "metadata.csv", "metadata.parquet"].map(|name| folder.join(name.as_bytes()))
        {
            let Some(file) = fetcher.find(&paths::under(root, &name))? else { continue };
            let size = file.version.size;
            if export::is_export(size, |range| fetcher.read(&file, range))? {
                collector.notes.push(format!("{name} is not read, since it holds machine tags"));
                continue;
            }
            let rows =
                super::read_file(&file, options, fetcher, collector).map_err(|error| error.within(&name))?;
            let rows = rows.into_iter().map(|row| Statement { name: folder.join(&row.name.0), ..row });
            all.get_or_insert_with(|| (file.locator, Vec::new())).1.extend(rows);
            read.push(name.to_string());
        }
    }
    collector
        .notes
        .extend((!read.is_empty()).then(|| format!("from {}", read[..read.len().min(5)].join(", "))));
    Ok(all)
}

/// For each image, the folders above it that could name what is in it.
fn classes(images: &[Entry]) -> Vec<Vec<String>> {
    let folders = |image: &Entry| -> Vec<String> {
        let name = image.locator.member.as_ref().map_or(&image.name, |member| &member.name);
        paths::parent(name).components().map(|folder| String::from_utf8_lossy(folder).into_owned()).collect()
    };
    let is_class = |folder: &String| !NOT_CLASSES.contains(&folder.to_lowercase().as_str());
    let mut all: Vec<_> = images.iter().map(folders).collect();
    let agree = |a: &Vec<String>| a.iter().zip(&all[0]).take_while(|(a, b)| a == b).count();
    let shared = all.iter().map(agree).min().unwrap_or(0);
    // Trains are a class where other classes lie as deep: train/ beside car/, or test/train/ beside test/car/.
    let depths: BTreeSet<_> = all.iter().filter(|it| it.last().is_some_and(is_class)).map(Vec::len).collect();
    for folders in &mut all {
        let train = folders
            .last()
            .filter(|last| last.eq_ignore_ascii_case("train") && depths.contains(&folders.len()))
            .cloned();
        *folders = folders.drain(..).skip(shared).filter(is_class).chain(train).collect();
    }
    all
}

/// `2019`, `2019-07 Rome`, or a camera's `100CANON`.
fn is_date_or_roll(folder: &str) -> bool {
    let digits = folder.bytes().take_while(u8::is_ascii_digit).count();
    let is_roll = digits == 3 && folder.len() == 8 && !folder.contains(|c: char| c.is_lowercase());
    is_roll || digits >= 4 && (folder.starts_with("19") || folder.starts_with("20"))
}

fn interpret(found: &[Vec<Found>], options: &Options, collector: &mut Collector) -> Result<Vec<Vec<Said>>> {
    let texts = found.iter().flatten().filter_map(|found| match found {
        Found::Text(text) => Some(text.as_str()),
        _ => None,
    });
    let texts: Vec<_> = texts.collect();
    let sample: Vec<_> = texts.iter().step_by(texts.len().div_ceil(10_000).max(1)).collect();
    let is_box =
        |text: &str| text.contains('.') && text.split_whitespace().all(|it| it.parse::<f64>().is_ok());
    if let Some(boxes) = sample.iter().find(|text| is_box(text) && text.contains(' ')) {
        bail!(
            "a sidecar holds numbers, {}, as object detectors use; convert them to COCO, or choose other \
               labels with --labels-from",
            quote(boxes)
        );
    }
    let source = options.labels_are.unwrap_or_else(|| cells::source(&sample, false));
    let separators = match (source, options.tag_separator) {
        (TextSource::Tag, Some(separator)) => vec![separator, '\n'],
        (TextSource::Tag, None) => cells::separators(&sample, false)?,
        _ => Vec::new(),
    };
    let mut say = |found: &[Found]| {
        let mut said = Vec::new();
        for found in found {
            let (texts, source) = match found {
                Found::Text(text) if source == TextSource::Tag => (split_list(text, &separators), source),
                Found::Text(text) => (text.lines().map(Into::into).collect(), source),
                Found::Caption(caption) => (vec![caption.into()], TextSource::Caption),
                Found::Tag(tag) => (vec![tag.into()], TextSource::Tag),
                Found::Unreadable(_) => continue,
            };
            for text in texts {
                // One rambling keyword, or one note among lists of tags, is prose.
                let is_prose = text.chars().count() > crate::words::LONGEST;
                said.push(collector.say(&text, if is_prose { TextSource::Caption } else { source })?);
            }
        }
        Ok(said)
    };
    found.iter().map(|found| say(found)).collect()
}
