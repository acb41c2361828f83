//! The reference as training sees it: each picture once, in the order of its content hash.

use std::ops::Range;

use anyhow::ensure;
use futures::future::try_join_all;
use tagmill_corpus::{Entry, Label, TextSource, words};
use tagmill_flow::{Id, Ref, Result, Scheduler, Task};
use tagmill_learn::Source;
use tagmill_learn::words::{Options, Reader, Reading, Spelling, Statement};
use tagmill_schema::features::{FeatureKind, FeatureRef, FeatureSettings, Selection};
use tagmill_schema::model::{Picture, Pictures, Shard, Texts};

use crate::extraction::{Seen, extract_all};
use crate::runs::Run;

/// PAMIR's weights for this many words are near the largest object that the store takes.
const MOST_WORDS: usize = 100_000;
const NAMES_A_SHARD: usize = 16_384;

/// A file that is a usable image.
pub struct File {
    pub content: Id,
    pub features: FeatureRef,
    /// Its place among the entries.
    number: usize,
}

/// Those of `entries`, which are in name order, that are usable images, in the order of their content hashes.
pub async fn features_of(run: &Run, kinds: Vec<FeatureKind>, entries: &[Entry]) -> anyhow::Result<Vec<File>> {
    let (mut files, mut problem) = (Vec::new(), None);
    for (number, seen) in extract_all(run, &FeatureSettings { kinds }, entries).await?.into_iter().enumerate()
    {
        match seen {
            Seen::Features { at, content } => files.push(File { content, features: at, number }),
            Seen::Failed(failed) => {
                problem = problem.or(Some(format!("; {}: {}", entries[number].name, failed.cause)))
            }
            Seen::Skipped(_) => {}
        }
    }
    ensure!(!files.is_empty(), "none of the labelled files is a usable image{}", problem.unwrap_or_default());
    files.sort_unstable_by_key(|file| (file.content, file.number));
    Ok(files)
}

pub struct Reference {
    pub images: Vec<FeatureRef>,
    /// The place among the entries of each image's first file.
    numbers: Vec<usize>,
    /// Its rows are those of `images`.
    pub reading: Reading,
    /// Files that had the same bytes as another. Their labels were pooled.
    pub copies: usize,
    /// Pictures whose labels held no usable word.
    pub wordless: usize,
    pub seed: u64,
}

pub fn spelling(text: &str) -> Spelling {
    Spelling { key: words::key(text), shown: text.to_owned() }
}

pub fn statement(label: Label) -> Statement {
    let source = match label.source {
        TextSource::Tag => Source::Tag,
        TextSource::Caption => Source::Caption,
        TextSource::Click => Source::Click,
    };
    Statement { text: spelling(&label.text), source, weight: label.weight, rejected: label.rejected }
}

impl Reference {
    /// `labels` gives those of an entry, by its place.
    pub fn new(
        files: &[File],
        labels: impl Fn(usize) -> Vec<Label>,
        options: &Options,
    ) -> anyhow::Result<Self> {
        let pictures: Vec<_> = files.chunk_by(|a, b| a.content == b.content).collect();
        let mut reader = Reader::default();
        for copies in &pictures {
            reader.add_image(copies.iter().flat_map(|file| labels(file.number)).map(statement));
        }
        let reading = reader.finish(options);
        ensure!(
            reading.counts.labels() > 0.0,
            "no word is left to learn: every label was rejected, denied, a stop word or under the click limits"
        );
        ensure!(
            reading.words.len() <= MOST_WORDS,
            "there are {} different words, and a model holds at most {MOST_WORDS}; \
             if the labels are sentences, add --labels-are captions",
            reading.words.len()
        );
        Ok(Self {
            images: reading.images.iter().map(|&picture| pictures[picture][0].features).collect(),
            numbers: reading.images.iter().map(|&picture| pictures[picture][0].number).collect(),
            copies: files.len() - pictures.len(),
            wordless: pictures.len() - reading.images.len(),
            seed: files[0].content.seed(),
            reading,
        })
    }

    pub(super) async fn select(&self, scheduler: &Scheduler, images: Range<usize>) -> Result<Ref<Selection>> {
        scheduler.put(&Selection(self.images[images].to_vec())).await
    }

    /// Stores what each image is called. `picture` describes an entry, by its place.
    pub(super) async fn name(
        &self,
        scheduler: &Scheduler,
        picture: impl Fn(usize) -> Picture,
    ) -> Result<Vec<Shard<Pictures>>> {
        let mut shards = Vec::new();
        for (numbers, first) in self.numbers.chunks(NAMES_A_SHARD).zip((0..).step_by(NAMES_A_SHARD)) {
            let pictures = Pictures(numbers.iter().map(|&number| picture(number)).collect());
            shards.push(Shard { first, part: scheduler.put(&pictures).await? });
        }
        Ok(shards)
    }

    /// Cuts the reference into `count` equal shards, or else into the fewest of at most `size` images.
    pub(super) async fn cut(
        &self,
        scheduler: &Scheduler,
        count: Option<usize>,
        size: usize,
    ) -> Result<Partition> {
        let images = self.images.len();
        let count = count.unwrap_or(images.div_ceil(size)).clamp(1, images);
        let mut partition = Partition { selections: Vec::new(), texts: Vec::new() };
        for range in (0..count).map(|shard| shard * images / count..(shard + 1) * images / count) {
            let first = range.start as u32;
            partition.selections.push(Shard { first, part: self.select(scheduler, range.clone()).await? });
            partition
                .texts
                .push(Shard { first, part: scheduler.put(&Texts(self.reading.texts.slice(range))).await? });
        }
        Ok(partition)
    }
}

pub(super) struct Partition {
    selections: Vec<Shard<Selection>>,
    pub texts: Vec<Shard<Texts>>,
}

impl Partition {
    /// Runs a task on each shard's images.
    pub async fn build<T: Task>(
        &self,
        scheduler: &Scheduler,
        task: impl Fn(Ref<Selection>) -> T,
    ) -> Result<Vec<Shard<T::Output>>> {
        let parts = try_join_all(self.selections.iter().map(|shard| scheduler.run(task(shard.part)))).await?;
        let mut shards = Vec::new();
        for (selection, part) in self.selections.iter().zip(parts) {
            shards.push(Shard { first: selection.first, part: scheduler.by_content(part).await? });
        }
        Ok(shards)
    }
}
