//! Training PAMIR in rounds, and choosing its step and number of rounds (Hu 2009, section 3.3).

use futures::future::try_join_all;
use tagmill_flow::object::digest;
use tagmill_flow::{Ref, Result, Scheduler};
use tagmill_learn::decision::{Decision, Method};
use tagmill_learn::pamir::Round;
use tagmill_schema::model::{Shard, Texts, Trained, Vectors, Weights, WordCounts};
use tagmill_schema::train::{Hidden, MergeShards, TrainShard};

use super::validation::{Tried, Validation, best_trial};

const AGGRESSIVENESS: [f32; 3] = [0.1, 0.03, 0.3];
const MOST_ROUNDS: usize = 12;
/// A trial ends after this many rounds without improving.
const PATIENCE: usize = 2;

#[derive(Clone, Copy)]
pub struct Schedule {
    pub aggressiveness: f32,
    pub rounds: usize,
}

impl Schedule {
    const USUAL: Self = Self { aggressiveness: 0.1, rounds: 5 };
}

pub struct Trainer<'a> {
    pub scheduler: &'a Scheduler,
    pub start: Ref<Weights>,
    pub vectors: &'a [Shard<Vectors>],
    pub texts: &'a [Shard<Texts>],
    pub counts: Ref<WordCounts>,
    pub seed: u64,
}

impl Trainer<'_> {
    pub async fn train(&self, schedule: Schedule, hidden: Option<Ref<Hidden>>) -> Result<Ref<Weights>> {
        let mut weights = self.start;
        for number in 0..schedule.rounds {
            weights = self.round(weights, schedule.aggressiveness, number, hidden).await?;
        }
        Ok(weights)
    }

    async fn round(
        &self,
        start: Ref<Weights>,
        aggressiveness: f32,
        number: usize,
        hidden: Option<Ref<Hidden>>,
    ) -> Result<Ref<Weights>> {
        // Merging averages the shards' steps where one shard would have added them up.
        let aggressiveness = aggressiveness * (self.vectors.len() as f32).sqrt();
        let shards = self.vectors.iter().zip(self.texts).map(|(&vectors, texts)| {
            let round = Round { aggressiveness, seed: digest(&(self.seed, number, vectors.first)).seed() };
            self.scheduler.run(TrainShard {
                start,
                vectors,
                texts: texts.part,
                counts: self.counts,
                hidden,
                round,
            })
        });
        self.scheduler.run(MergeShards { start, shards: try_join_all(shards).await? }).await
    }

    /// `bare` is a model with no weights or indexes.
    pub async fn tune(&self, validation: &Validation<'_>, bare: &Trained) -> Result<Schedule> {
        if validation.tuning_folds().is_empty() {
            return Ok(Schedule::USUAL);
        }
        Ok(best_trial(AGGRESSIVENESS.map(|step| self.best_round(step, validation, bare))).await?.setting)
    }

    async fn best_round(
        &self,
        aggressiveness: f32,
        validation: &Validation<'_>,
        bare: &Trained,
    ) -> Result<Tried<Schedule>> {
        let folds = validation.tuning_folds();
        let mut weights = vec![self.start; folds.len()];
        let mut best = Tried { setting: Schedule { aggressiveness, rounds: 1 }, merit: -1.0 };
        for number in 0..MOST_ROUNDS {
            let next = weights
                .iter()
                .zip(folds)
                .map(|(&start, fold)| self.round(start, aggressiveness, number, Some(fold.hidden)));
            weights = try_join_all(next).await?;
            let model = |&weights| Trained {
                weights: Some(weights),
                decision: Decision::uncalibrated(Method::Pamir),
                ..bare.clone()
            };
            let merit = validation.merit(&weights.iter().map(model).collect::<Vec<_>>()).await?;
            tracing::debug!(aggressiveness, rounds = number + 1, merit, "tried PAMIR");
            if merit > best.merit {
                best = Tried { setting: Schedule { aggressiveness, rounds: number + 1 }, merit };
            } else if number + 1 >= best.setting.rounds + PATIENCE {
                break;
            }
        }
        Ok(best)
    }
}
