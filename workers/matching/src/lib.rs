//! The tagmill worker that finds the reference images that look the same.

mod copies;
mod cosine;
mod crm;
mod scope;

use tagmill_flow::Worker;
use tagmill_schema::stage;

pub fn worker() -> Worker {
    Worker::new(stage::MATCH)
        .handle(cosine::build)
        .handle(cosine::search)
        .handle(crm::build)
        .handle(crm::search)
        .handle(copies::build)
        .handle(copies::search)
}
