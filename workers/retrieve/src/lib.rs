//! The tagmill worker that finds the reference images worth comparing.

mod index;
mod initial;
mod search;

use tagmill_flow::Worker;
use tagmill_schema::stage;

pub fn worker() -> Worker {
    Worker::new(stage::RETRIEVE)
        .handle(index::run)
        .handle(initial::run)
        .handle(search::search)
        .handle(search::download)
}
