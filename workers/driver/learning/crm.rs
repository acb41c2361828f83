//! Choosing CRM's kernel, smoothing and beam, one after the other as Moran and Lavrenko do.

use tagmill_flow::{Ref, Result};
use tagmill_learn::crm::{Beam, Kernel, Smoothing};
use tagmill_learn::decision::{Decision, Method};
use tagmill_schema::model::{CrmIndex, CrmShard, Index, Shard, Trained};
use tagmill_schema::space::Standardiser;

use super::plan::Recipe;
use super::validation::{Tried, Validation, best_trial};

// The first of each is the usual one.
const POWERS: [f32; 4] = [0.75, 0.5, 1.0, 2.0];
const BANDWIDTHS: [f32; 3] = [1.0, 0.4, 2.5];
/// β times the temperature, which is what decides how many neighbours count.
const SPREADS: [f32; 7] = [18.0, 5.0, 8.0, 12.0, 27.0, 40.0, 60.0];
const MUS: [f32; 4] = [1.0, 0.1, 4.0, 16.0];
const BEAM_WIDTHS: [usize; 3] = [5, 2, 12];

pub struct Tuner<'a> {
    pub validation: &'a Validation<'a>,
    /// A model with no weights or indexes.
    pub bare: &'a Trained,
    pub recipe: &'a Recipe,
}

impl Tuner<'_> {
    pub async fn tune(
        &self,
        standardiser: Ref<Standardiser>,
        shards: Vec<Shard<CrmShard>>,
    ) -> Result<CrmIndex> {
        let powers = self.recipe.kernel_power.map_or(POWERS.to_vec(), |power| vec![power]);
        let widths = self.recipe.beam_width.map_or(BEAM_WIDTHS.to_vec(), |width| vec![width]);
        // The paper leaves the last tag to CRM.
        let beam = |width| Some(Beam { width, words: (self.validation.top - 1).max(1) });
        let must_use_beam = self.recipe.method == Method::BsCrm || self.recipe.beam_width.is_some();
        let usual = CrmIndex {
            standardiser,
            shards,
            retrieved_only: false,
            kernel: Kernel { power: powers[0], bandwidth: BANDWIDTHS[0] },
            smoothing: Smoothing { mu: MUS[0], temperature: SPREADS[0] },
            beam: None,
        };
        if self.validation.tuning_folds().is_empty() {
            return Ok(CrmIndex { beam: beam(widths[0]).filter(|_| must_use_beam), ..usual });
        }

        let with_kernel = |power, bandwidth| {
            self.best_temperature(CrmIndex { kernel: Kernel { power, bandwidth }, ..usual.clone() })
        };
        let power = best_trial(powers.iter().map(|&power| with_kernel(power, BANDWIDTHS[0])))
            .await?
            .setting
            .kernel
            .power;
        let kernel = best_trial(BANDWIDTHS.map(|bandwidth| with_kernel(power, bandwidth))).await?.setting;
        let plain = self.best_mu(kernel.clone()).await?;
        if self.recipe.method == Method::Crm {
            return Ok(plain.setting);
        }
        let widest = best_trial(
            widths.iter().map(|&width| self.best_mu(CrmIndex { beam: beam(width), ..kernel.clone() })),
        )
        .await?;
        let with_beam = self.best_temperature(widest.setting).await?;
        Ok(if must_use_beam || with_beam.merit > plain.merit { with_beam } else { plain }.setting)
    }

    async fn best_temperature(&self, index: CrmIndex) -> Result<Tried<CrmIndex>> {
        let smoothing =
            |spread: f32| Smoothing { temperature: spread / index.kernel.bandwidth, ..index.smoothing };
        best_trial(
            SPREADS.map(|spread| self.trial(CrmIndex { smoothing: smoothing(spread), ..index.clone() })),
        )
        .await
    }

    async fn best_mu(&self, index: CrmIndex) -> Result<Tried<CrmIndex>> {
        best_trial(MUS.map(|mu| {
            self.trial(CrmIndex { smoothing: Smoothing { mu, ..index.smoothing }, ..index.clone() })
        }))
        .await
    }

    async fn trial(&self, index: CrmIndex) -> Result<Tried<CrmIndex>> {
        let decision = Decision::uncalibrated(if index.beam.is_some() { Method::BsCrm } else { Method::Crm });
        let model = Trained { indexes: vec![Index::Crm(index.clone())], decision, ..self.bare.clone() };
        let merit = self.validation.merit(&vec![model; self.validation.tuning_folds().len()]).await?;
        tracing::debug!(?index.kernel, ?index.smoothing, ?index.beam, merit, "tried CRM");
        Ok(Tried { setting: index, merit })
    }
}
