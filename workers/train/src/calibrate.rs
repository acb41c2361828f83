//! Fits fusion and the threshold.

use tagmill_flow::{Context, Result};
use tagmill_learn::decision::HeldOut;
use tagmill_schema::all;
use tagmill_schema::train::{Calibrate, Calibration};

pub async fn run(context: Context, task: Calibrate) -> Result<Calibration> {
    let (evidence, truths, counts) = futures::try_join!(
        all(&context, &task.evidence),
        context.get(task.truths),
        context.get(task.counts)
    )?;
    let calibrate = move || {
        let evidence = evidence.iter().flat_map(|images| &images.0).collect();
        HeldOut { evidence, truths: &truths.words, untestable: &truths.untestable, counts: &counts.0 }
            .calibrate(task.method)
    };
    Ok(Calibration(context.compute(calibrate).await))
}
