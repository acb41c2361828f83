//! Where things lie in the store. Every part of a key is generated, never a user's text.

use crate::Id;

/// The folders whose entries are named by an id and live as long as it does.
pub(crate) const BY_ID: [&str; 4] = ["objects", "tasks", "attempts", DAMAGED];
pub const PINS: &str = "pins";
pub(crate) const DAMAGED: &str = "damaged";

pub fn object(id: Id) -> String {
    format!("objects/{id}")
}

pub(crate) fn task(id: Id) -> String {
    format!("tasks/{id}")
}

pub(crate) fn attempts(task: Id) -> String {
    format!("attempts/{task}")
}

pub(crate) fn damaged(id: Id) -> String {
    format!("{DAMAGED}/{id}")
}

pub(crate) fn pins(run: &str) -> String {
    format!("{PINS}/{run}")
}

/// The id in a key under one of [`BY_ID`].
pub(crate) fn id_in(key: &str) -> Option<Id> {
    let mut parts = key.split('/');
    parts.next().filter(|folder| BY_ID.contains(folder)).and(parts.next())?.parse().ok()
}
