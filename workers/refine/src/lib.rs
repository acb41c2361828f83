//! The tagmill worker that chooses the final tags.

mod broader;
mod copies;
mod evidence;
mod from_list;
mod indexes;
mod shards;
mod tags;

use tagmill_flow::Worker;
use tagmill_schema::stage;

pub fn worker() -> Worker {
    Worker::new(stage::REFINE)
        .handle(from_list::run)
        .handle(tags::gather)
        .handle(tags::choose)
        .handle(broader::run)
}
