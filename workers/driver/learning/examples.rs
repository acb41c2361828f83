//! The user's labelled files and the images that search found, as one list in name order.

use tagmill_corpus::{Entry, Label, labels};
use tagmill_schema::model::Picture;

use super::fetching::Fetched;

enum Origin<'a> {
    Labelled(&'a labels::Reference, usize),
    Fetched(&'a Fetched),
}

pub struct Examples<'a>(Vec<(&'a Entry, Origin<'a>)>);

impl<'a> Examples<'a> {
    pub fn new(labelled: Option<&'a labels::Reference>, fetched: &'a [Fetched]) -> Self {
        let own = labelled.into_iter().flat_map(|all| {
            all.iter().enumerate().map(move |(place, (entry, _))| (entry, Origin::Labelled(all, place)))
        });
        let mut examples: Vec<_> =
            own.chain(fetched.iter().map(|one| (&one.entry, Origin::Fetched(one)))).collect();
        examples.sort_by_key(|(entry, _)| &entry.name);
        Self(examples)
    }

    pub fn entries(&self) -> Vec<Entry> {
        self.0.iter().map(|&(entry, _)| entry.clone()).collect()
    }

    pub fn labels(&self, example: usize) -> Vec<Label> {
        match self.0[example].1 {
            Origin::Labelled(all, place) => all.labels(place),
            Origin::Fetched(fetched) => fetched.labels.clone(),
        }
    }

    pub fn picture(&self, example: usize) -> Picture {
        let (entry, origin) = &self.0[example];
        let credit = if let Origin::Fetched(fetched) = origin { Some(fetched.credit.clone()) } else { None };
        Picture { name: entry.name.clone(), credit }
    }
}
