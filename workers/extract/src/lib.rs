//! The tagmill worker that turns images and words into features.

mod classic;
mod features;
mod fetched;
mod images;
mod probe;
mod texts;

use tagmill_corpus::source::Volumes;
use tagmill_flow::Worker;
use tagmill_schema::stage;

pub fn worker(volumes: Volumes) -> Worker {
    let probed = volumes.clone();
    Worker::new(stage::EXTRACT)
        .handle(move |context, task| images::run(context, volumes.clone(), task))
        .handle(move |context, task| probe::run(context, probed.clone(), task))
        .handle(texts::run)
}
