use super::*;
use crate::Source;

const TOP_TWO: Choice = Choice { top: Some(2), min_score: None };

fn evidence(signal: Signal, values: &[f32]) -> Evidence {
    let mut evidence = Evidence::new(0..values.len() as u32);
    evidence.add(signal, |word| values[word as usize]);
    evidence
}

fn words(tags: Vec<Scored>) -> Vec<u32> {
    tags.iter().map(|tag| tag.id).collect()
}

#[test]
fn calibration_recovers_the_weights_behind_the_labels_and_ignores_noise() {
    let mut rng = fastrand::Rng::with_seed(1);
    let (mut all, mut truths) = (Vec::new(), Vec::new());
    for _ in 0..1500 {
        let scores: Vec<f32> = (0..10).map(|_| rng.f32() * 4.0 - 2.0).collect();
        let mut one = evidence(Signal::Pamir, &scores);
        one.add(Signal::Votes(Source::Click), |_| rng.f32());
        truths.push(
            (0..10)
                .filter(|&word| rng.f32() < 1.0 / (1.0 + (2.0 - 3.0 * scores[word as usize]).exp()))
                .collect(),
        );
        all.push(one);
    }
    let counts = WordCounts { images: 1500, counts: vec![500; 10] };
    let held_out = HeldOut {
        evidence: all.iter().collect(),
        truths: &truths,
        untestable: &Default::default(),
        counts: &counts,
    };
    let calibration = held_out.calibrate(Method::Hybrid);
    let expected = [(Signal::Bias, -2.0), (Signal::Pamir, 3.0), (Signal::Votes(Source::Click), 0.0)];
    for (signal, weight) in expected {
        let fitted = calibration.decision.taught.0.iter().find(|fitted| fitted.signal == signal).unwrap();
        assert!((fitted.weight - weight).abs() < 0.25, "{fitted:?}");
    }
    // The best threshold for true probabilities is half the F1 that it reaches.
    assert!(
        (f64::from(calibration.decision.threshold) - calibration.at_threshold.overall_f1 / 2.0).abs() < 0.11
    );
}

#[test]
fn words_with_one_example_do_not_teach_fusion_that_nothing_is_right() {
    let all: Vec<_> = (0..10).map(|_| evidence(Signal::Pamir, &[2.0; 10])).collect();
    let truths: Vec<_> = (0..10).map(|word| vec![word]).collect();
    let counts = WordCounts { images: 10, counts: vec![1; 10] };
    let held_out = HeldOut {
        evidence: all.iter().collect(),
        truths: &truths,
        untestable: &(0..10).collect(),
        counts: &counts,
    };
    let decision = held_out.calibrate(Method::Hybrid).decision;
    assert_eq!(words(decision.tags(&evidence(Signal::Pamir, &[-1.0, 2.0]), &counts, Choice::default())), [1]);
}

#[test]
fn the_choice_decides_how_many_and_the_temper_which() {
    let counts = WordCounts { images: 100, counts: vec![90, 90, 1, 90] };
    let evidence = evidence(Signal::Pamir, &[-1.0, 3.0, -2.0, -1.0]);
    let plain = Decision::uncalibrated(Method::Pamir);
    assert_eq!(words(plain.tags(&evidence, &counts, Choice::default())), [1]);
    assert_eq!(words(plain.tags(&evidence, &counts, Choice { top: None, min_score: Some(0.2) })), [1, 0, 3]);
    assert_eq!(words(plain.tags(&evidence, &counts, TOP_TWO)), [1, 0]);
    assert_eq!(words(plain.tags(&evidence, &counts, Choice { min_score: Some(0.5), ..TOP_TWO })), [1]);
    assert_eq!(words(Decision { temper: 0.3, ..plain }.tags(&evidence, &counts, TOP_TWO)), [1, 2]);
}

#[test]
fn the_beams_set_comes_before_likelier_words() {
    let counts = WordCounts { images: 9, counts: vec![3; 3] };
    let mut evidence = evidence(Signal::Crm, &[-1.0, -2.0, -3.0]);
    evidence.add(Signal::Beam, |word| f32::from(word == 2));
    assert_eq!(words(Decision::uncalibrated(Method::BsCrm).tags(&evidence, &counts, TOP_TWO)), [0, 2]);
}

#[test]
fn a_word_without_examples_is_scored_by_its_prompt() {
    let counts = WordCounts { images: 9, counts: vec![9, 0, 0] };
    let decision =
        Decision { taught: Fusion::new([(Signal::Bias, -5.0)]), ..Decision::uncalibrated(Method::Hybrid) };
    assert_eq!(
        words(decision.tags(&evidence(Signal::Text, &[-2.0, -2.0, -14.0]), &counts, Choice::default())),
        [1]
    );
}
