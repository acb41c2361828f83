//! Tells a driver early that its workers cannot see the source.

use tagmill_corpus::source::Volumes;
use tagmill_flow::{Context, Result};
use tagmill_schema::extract::{Probe, Probed};

use crate::images::within_deadline;

pub async fn run(context: Context, volumes: Volumes, task: Probe) -> Result<Probed> {
    let mut problem = None;
    for image in &task.images {
        match within_deadline(&context, volumes.head(image)).await {
            Ok(_) => return Ok(Probed(None)),
            Err(error) => problem = Some(format!("{}: {error}", image.locator)),
        }
    }
    Ok(Probed(problem))
}
