//! Tags from a reference.

use rayon::prelude::*;
use tagmill_flow::{Context, Result};
use tagmill_schema::model::Tags;
use tagmill_schema::refine::{Evidence, Findings, Refine};

use crate::evidence::Case;

pub async fn gather(context: Context, findings: Findings) -> Result<Evidence> {
    let case = Case::load(&context, &findings).await?;
    Ok(Evidence(context.compute(move || case.evidence().collect()).await))
}

pub async fn choose(context: Context, task: Refine) -> Result<Tags> {
    let case = Case::load(&context, &task.findings).await?;
    let tags = move || {
        let rows =
            case.evidence().enumerate().map(|(image, evidence)| case.tags(image, &evidence, task.choice));
        rows.map(|tags| tags.iter().map(|tag| (tag.id, tag.score)).collect()).collect()
    };
    Ok(Tags(context.compute(tags).await))
}
