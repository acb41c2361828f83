use super::*;
use crate::dot;
use crate::testing::{on_threads, plain_product, random};

/// The matrix as packed for this CPU, and as packed for those that `rten-gemm` serves.
fn packings(rows: &QuantisedRows) -> [Int8Matrix; 2] {
    [Int8Matrix::new(rows), Int8Matrix::packed_as(rows, Packed::Portable(portable::Panels::new(rows)))]
}

/// The product of the same codes, summed in 32 bits.
fn wide_product(inputs: &[f32], matrix: &QuantisedRows) -> Vec<f32> {
    let inputs = quantise::rows(inputs, matrix.cols, Side::Input);
    let mut scores = Vec::new();
    for (input, input_scale) in inputs.codes.chunks(inputs.depth()).zip(&inputs.scales) {
        for (row, scale) in matrix.codes.chunks(matrix.depth()).zip(&matrix.scales) {
            let sum: i32 = input.iter().zip(row).map(|(&a, &b)| (a as i32 - 128) * (b as i32 - 128)).sum();
            scores.push(sum as f32 * (input_scale * scale));
        }
    }
    scores
}

/// Rows of every density and of extreme sizes. Against itself, a row meets the Cauchy-Schwarz bound.
fn awkward_rows(count: usize, cols: usize) -> Vec<f32> {
    let mut values = random(count * cols, 5);
    for (index, row) in values.chunks_mut(cols).enumerate() {
        match index % 6 {
            0 => row.fill(index as f32),
            1 => row[(index / 6 + 1).min(cols)..].fill(0.0),
            2 => row.iter_mut().for_each(|value| *value = -value.powi(9)),
            3 => row.iter_mut().for_each(|value| *value *= 1e-24),
            4 => row.iter_mut().for_each(|value| *value = value.signum() * 1e12),
            _ => {}
        }
    }
    values
}

#[test]
fn no_kernel_saturates_or_overflows() {
    for (count, cols) in [(0, 8), (1, 1), (3, 64), (16, 65), (17, 384), (140, 768), (38, 3072)] {
        let values = awkward_rows(count, cols);
        let rows = QuantisedRows::new(&values, cols);
        let inputs = [values.clone(), values.iter().map(|value| -value).collect()].concat();
        let expected = wide_product(&inputs, &rows);
        for matrix in packings(&rows) {
            assert!(matrix.product(&inputs) == expected, "{count} rows of {cols}");
        }
    }
}

#[test]
fn error_is_small_even_with_outliers() {
    for cols in [100, 384, 768, 3072] {
        let (mut inputs, rows) = (random(20 * cols, 1), random(50 * cols, 2));
        inputs.iter_mut().step_by(2 * cols + 1).for_each(|value| *value = 30.0);
        let exact = plain_product(&inputs, &rows, cols);
        let mut errors = Int8Matrix::new(&QuantisedRows::new(&rows, cols)).product(&inputs);
        crate::axpy(-1.0, &exact, &mut errors);
        let relative = (dot(&errors, &errors) / dot(&exact, &exact)).sqrt();
        assert!(relative < 0.022, "{relative} with {cols} columns");
    }
}

#[test]
fn a_score_depends_on_its_two_rows_alone() {
    let cols = 200;
    let (inputs, rows) = (random(150 * cols, 1), random(300 * cols, 2));
    let all = on_threads(3, || Int8Matrix::new(&QuantisedRows::new(&rows, cols)).product(&inputs));
    for part in packings(&QuantisedRows::new(&rows[5 * cols..26 * cols], cols)) {
        for (input, all) in inputs.chunks(cols).zip(all.chunks(300)) {
            assert_eq!(part.product(input), all[5..26]);
        }
    }
}

#[test]
fn rows_survive_storage() {
    let rows = QuantisedRows::new(&random(3 * 70, 1), 70);
    let config = bincode::config::standard();
    let bytes = bincode::serde::encode_to_vec(&rows, config).unwrap();
    assert_eq!(bincode::serde::decode_from_slice::<QuantisedRows, _>(&bytes, config).unwrap().0, rows);
}

/// Stored rows would silently stop matching new inputs if the rotation changed.
#[test]
fn the_stored_form_is_frozen() {
    let row: Vec<f32> = (0..760).map(|col| (col * col % 101 - 50) as f32).collect();
    let bytes =
        bincode::serde::encode_to_vec(QuantisedRows::new(&row, 760), bincode::config::standard()).unwrap();
    let checksum = bytes.iter().fold(0_u32, |sum, &byte| sum.wrapping_mul(31).wrapping_add(byte.into()));
    assert_eq!(checksum, 2_595_208_099);
}
