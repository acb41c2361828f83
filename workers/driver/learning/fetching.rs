//! Builds a reference from image search: one search at a time, while earlier words' images download.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Result, anyhow};
use futures::{StreamExt, TryStreamExt, stream};
use tagmill_corpus::{Entry, Label, Name, Stamp, TextSource, Version, words};
use tagmill_flow::{Error, Id, Ref, Task};
use tagmill_schema::search::{Credit, Download, Downloads, Generation, Hit, Hits, Provider, Refusal, Search};

use crate::runs::Run;
use crate::text::{count, counted, printable, say};

/// A worker holds a task's files in memory.
const LINKS_A_TASK: usize = 16;
const WORDS_IN_FLIGHT: usize = 4;
const NAMED_WORDS: usize = 8;
const LONGEST_PHRASE: usize = 4;

pub struct Fetching {
    pub provider: Provider,
    pub results: u32,
    pub allow_private: bool,
    pub round: u32,
}

/// A picture that search found, for one word or several.
pub struct Fetched {
    pub entry: Entry,
    pub labels: Vec<Label>,
    pub credit: Credit,
}

/// A result's file: its hash, size and place.
type File = (Id, u64, (Ref<Downloads>, usize));

/// What came of one word.
struct Haul {
    trouble: Option<String>,
    results: Vec<(Hit, Result<File, Refusal>)>,
}

impl Fetching {
    /// The pictures, and lines for the model's summary.
    pub(super) async fn run(
        &self,
        run: &Run,
        words: &[&String],
    ) -> Result<(Vec<Fetched>, Vec<(String, String)>)> {
        if let Provider::Openverse(_) = self.provider {
            say(OPENVERSE_NOTICE);
        }
        run.begin("Searching for words", Some(words.len() as u64));
        let searches = stream::iter(words).then(|word| self.search(run, word));
        let hauls = searches.map_ok(|hits| self.download(run, hits)).try_buffered(WORDS_IN_FLIGHT);
        let hauls: Vec<_> = hauls.try_collect().await.map_err(|error| match error {
            Error::Task(failure) => anyhow!("{}. The same command resumes the search", failure.cause),
            other => other.into(),
        })?;
        let fetched = pool(words, &hauls);
        let summary = self.describe(words, &hauls, fetched.len());
        Ok((fetched, summary))
    }

    /// Runs a task, past those of earlier runs that came back empty: the web may have been down then.
    async fn persist<T: Task>(
        &self,
        run: &Run,
        task: impl Fn(Generation) -> T,
        is_empty: impl Fn(&T::Output) -> bool,
    ) -> Result<Ref<T::Output>, Error> {
        let mut tries = 0;
        loop {
            let done = run.scheduler.run_noting_reuse(task((self.round, tries))).await?;
            if !done.reused || !is_empty(&*run.scheduler.get(done.output).await?) {
                return Ok(done.output);
            }
            tries += 1;
        }
    }

    async fn search(&self, run: &Run, word: &str) -> Result<Ref<Hits>, Error> {
        let Self { provider, results, .. } = self;
        let task = |generation| Search {
            provider: provider.clone(),
            word: word.into(),
            results: *results,
            generation,
        };
        self.persist(run, task, |found: &Hits| found.hits.is_empty()).await
    }

    async fn download(&self, run: &Run, hits: Ref<Hits>) -> Result<Haul, Error> {
        let found = run.scheduler.get(hits).await?;
        let mut results = Vec::new();
        for hits in found.hits.chunks(LINKS_A_TASK) {
            let links = || hits.iter().map(|hit| hit.credit.link.clone()).collect();
            let task =
                |generation| Download { links: links(), allow_private: self.allow_private, generation };
            let all_dead = |files: &Downloads| files.0.iter().all(|file| *file == Err(Refusal::Dead));
            let stored = self.persist(run, task, all_dead).await?;
            for (slot, (hit, file)) in hits.iter().zip(&run.scheduler.get(stored).await?.0).enumerate() {
                let file = file.as_ref().map(|file| (Id::of(file), file.len() as u64, (stored, slot)));
                results.push((hit.clone(), file.map_err(|refusal| *refusal)));
            }
        }
        run.advance(1);
        Ok(Haul { trouble: found.trouble.clone(), results })
    }

    fn describe(&self, words: &[&String], hauls: &[Haul], pictures: usize) -> Vec<(String, String)> {
        let results = || hauls.iter().flat_map(|haul| &haul.results);
        let found = format!(
            "{} from {}",
            counted(pictures as u64, "picture"),
            counted(results().count() as u64, "result")
        );
        let mut lines = vec![("Search".to_owned(), found)];
        let mut refusals = BTreeMap::<Refusal, u64>::new();
        for refusal in results().filter_map(|(_, file)| file.err()) {
            *refusals.entry(refusal).or_default() += 1;
        }
        if !refusals.is_empty() {
            let reasons: Vec<_> =
                refusals.iter().map(|(why, links)| format!("{} {why}", count(*links))).collect();
            let remedy =
                if refusals.contains_key(&Refusal::Private) { "; see --allow-private-links" } else { "" };
            lines.push(("Links passed over".into(), reasons.join(", ") + remedy));
        }
        let bare =
            words.iter().zip(hauls).filter(|(_, haul)| haul.results.iter().all(|(_, file)| file.is_err()));
        let (bare, troubles): (Vec<_>, Vec<_>) =
            bare.map(|(word, haul)| (word.as_str(), &haul.trouble)).unzip();
        if !bare.is_empty() {
            let mut named = bare[..bare.len().min(NAMED_WORDS)].join(", ");
            named.extend(
                (bare.len() > NAMED_WORDS).then(|| format!(" and {} more", bare.len() - NAMED_WORDS)),
            );
            named.extend(
                troubles.into_iter().flatten().take(1).map(|trouble| format!(" ({})", printable(trouble))),
            );
            lines.push(("Nothing found for".into(), named));
        }
        if let Provider::Openverse(_) = self.provider {
            lines.push(("Notice".into(), OPENVERSE_NOTICE.into()));
        }
        lines
    }
}

/// Its terms of service ask for this.
const OPENVERSE_NOTICE: &str = "Made using Openverse, but not endorsed or certified by Openverse.";

/// Each picture once, tagged with every word that found it and every listed word in its text. Strangers wrote
/// that text, so it adds no word of its own.
fn pool(words: &[&String], hauls: &[Haul]) -> Vec<Fetched> {
    let listed: HashMap<_, _> = words.iter().map(|word| (terms(word).join(" "), *word)).collect();
    let mut pictures = BTreeMap::<Id, Fetched>::new();
    for (word, haul) in words.iter().zip(hauls) {
        for ((hit, file), rank) in haul.results.iter().zip(1..) {
            let Ok((content, size, (downloads, slot))) = *file else { continue };
            let picture = pictures.entry(content).or_insert_with(|| Fetched {
                entry: Entry {
                    name: Name(format!("search/{word}/{rank:03}").into()),
                    locator: Downloads::locator(downloads, slot),
                    version: Version { size, stamp: Stamp::ETag(content.to_string()) },
                },
                labels: Vec::new(),
                credit: hit.credit.clone(),
            });
            let texts = hit.credit.title.iter().chain(&hit.tags);
            let tags = [*word].into_iter().chain(texts.flat_map(|text| mentioned(text, &listed)));
            picture.labels.extend(tags.map(|word| Label {
                text: word.clone(),
                source: TextSource::Tag,
                weight: 1.0,
                rejected: false,
            }));
        }
    }
    pictures.into_values().collect()
}

fn terms(text: &str) -> Vec<String> {
    words::key(text)
        .split(|c: char| !c.is_alphanumeric())
        .filter(|term| !term.is_empty())
        .map(Into::into)
        .collect()
}

fn mentioned<'a>(text: &str, listed: &HashMap<String, &'a String>) -> Vec<&'a String> {
    let terms = terms(text);
    let phrases = (1..=LONGEST_PHRASE).flat_map(|length| terms.windows(length));
    phrases.filter_map(|phrase| listed.get(&phrase.join(" ")).copied()).collect()
}
