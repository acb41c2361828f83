//! The int8 product for x86 CPUs without VNNI.
//!
//! The usual kernel widens every `vpmaddubsw` with a `vpmaddwd`, which takes half of the multipliers' time.
//! This one adds a whole block in 16 bits and widens once. The sums wrap on the way, but each starts from
//! minus what the inputs' offset will add, so it ends at the inner product of two groups, which fits.

use std::arch::x86_64::*;
use std::mem::transmute;

use super::QuantisedRows;
use super::quantise::{BLOCK, ZERO};

/// Matrix rows in a panel: two vectors of eight.
const PANEL: usize = 16;
/// Input rows in a tile. Its twelve sums and four operands fill the registers.
const TILE: usize = 6;
/// Columns that one multiplication covers.
const STEP: usize = 4;

/// One block of columns of a panel.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Block {
    start: [__m256i; 2],
    steps: [[__m256i; 2]; BLOCK / STEP],
}

/// Exists only on a CPU with AVX2.
pub struct Panels(Vec<Block>);

impl Panels {
    pub fn new(rows: &QuantisedRows) -> Option<Self> {
        // SAFETY: the CPU has AVX2.
        is_x86_feature_detected!("avx2").then(|| Self(unsafe { pack(rows) }))
    }

    pub fn product(&self, inputs: &QuantisedRows, scales: &[f32], scores: &mut [f32]) {
        // SAFETY: `new` found AVX2.
        unsafe { product(&self.0, inputs, scales, scores) }
    }
}

#[target_feature(enable = "avx2")]
fn pack(rows: &QuantisedRows) -> Vec<Block> {
    let depth = rows.depth();
    let zero = _mm256_set1_epi8(ZERO as i8);
    let mut blocks = Vec::with_capacity(rows.rows().div_ceil(PANEL) * depth / BLOCK);
    for panel in rows.codes.chunks(PANEL * depth) {
        for first in (0..depth).step_by(BLOCK) {
            let mut codes = [[[ZERO; STEP]; PANEL]; BLOCK / STEP];
            for (index, row) in panel.chunks_exact(depth).enumerate() {
                for (step, four) in codes.iter_mut().zip(row[first..first + BLOCK].as_chunks().0) {
                    step[index] = *four;
                }
            }
            // SAFETY: the sizes are equal, and any bytes are a valid vector.
            let mut steps: [[__m256i; 2]; BLOCK / STEP] = unsafe { transmute(codes) };
            let mut start = [_mm256_setzero_si256(); 2];
            for step in &mut steps {
                for (codes, start) in step.iter_mut().zip(&mut start) {
                    *codes = _mm256_sub_epi8(*codes, zero);
                    *start = _mm256_sub_epi16(*start, _mm256_maddubs_epi16(zero, *codes));
                }
            }
            blocks.push(Block { start, steps });
        }
    }
    blocks
}

#[target_feature(enable = "avx2")]
fn product(blocks: &[Block], inputs: &QuantisedRows, scales: &[f32], scores: &mut [f32]) {
    let (depth, rows) = (inputs.depth(), scales.len());
    let tiles = interleave(inputs);
    for (index, (panel, scales)) in blocks.chunks_exact(depth / BLOCK).zip(scales.chunks(PANEL)).enumerate() {
        let outputs = scores.chunks_mut(TILE * rows).zip(inputs.scales.chunks(TILE));
        let mut upcoming = panel.as_ptr_range().end.cast::<i8>();
        for (tile, (scores, input_scales)) in tiles.chunks_exact(panel.len()).zip(outputs) {
            for row in 0..input_scales.len() {
                _mm_prefetch::<_MM_HINT_T0>(scores.as_ptr().wrapping_add(row * rows + index * PANEL).cast());
            }
            let sums = match input_scales.len() {
                1 | 2 => multiply::<2>(tile, panel, upcoming),
                3 | 4 => multiply::<4>(tile, panel, upcoming),
                _ => multiply::<TILE>(tile, panel, upcoming),
            };
            upcoming = upcoming.wrapping_add(panel.len() * 128);
            for (row, (&sums, &input_scale)) in sums.iter().zip(input_scales).enumerate() {
                let scale_into = |scores: &mut [f32], scales: &[f32]| {
                    for ((score, sum), scale) in scores.iter_mut().zip(sums).zip(scales) {
                        *score = sum as f32 * (input_scale * scale);
                    }
                };
                let scores = &mut scores[row * rows + index * PANEL..];
                // A known length lets the usual case vectorise.
                match scales.first_chunk::<PANEL>() {
                    Some(&whole) => scale_into(&mut scores[..PANEL], &whole),
                    None => scale_into(scores, scales),
                }
            }
        }
    }
}

/// One block of columns of a tile.
type TileBlock = [[[u8; STEP]; BLOCK / STEP]; TILE];

/// Lays the inputs out in the order that [`multiply`] reads them.
fn interleave(inputs: &QuantisedRows) -> Vec<TileBlock> {
    let blocks = inputs.depth() / BLOCK;
    let mut tiles = vec![TileBlock::default(); inputs.rows().div_ceil(TILE) * blocks];
    for (row, codes) in inputs.codes.chunks_exact(inputs.depth()).enumerate() {
        for (block, codes) in tiles[row / TILE * blocks..].iter_mut().zip(codes.as_chunks::<BLOCK>().0) {
            block[row % TILE].as_flattened_mut().copy_from_slice(codes);
        }
    }
    tiles
}

/// The inner products of a tile's first `ROWS` rows with a panel's. Meanwhile two cache lines a block are
/// fetched from `upcoming`, so that the next panel has arrived from memory when its turn comes.
#[target_feature(enable = "avx2")]
#[inline(never)]
fn multiply<const ROWS: usize>(
    tile: &[TileBlock],
    panel: &[Block],
    upcoming: *const i8,
) -> [[i32; PANEL]; TILE] {
    let mut wide = [[_mm256_setzero_si256(); 2]; TILE];
    for (index, (inputs, block)) in tile.iter().zip(panel).enumerate() {
        _mm_prefetch::<_MM_HINT_T1>(upcoming.wrapping_add(index * 128));
        _mm_prefetch::<_MM_HINT_T1>(upcoming.wrapping_add(index * 128 + 64));
        let mut narrow = [block.start; ROWS];
        for (step, codes) in block.steps.iter().enumerate() {
            for row in 0..ROWS {
                let input = _mm256_set1_epi32(i32::from_ne_bytes(inputs[row][step]));
                for half in 0..2 {
                    let products = _mm256_maddubs_epi16(input, codes[half]);
                    narrow[row][half] = _mm256_add_epi16(narrow[row][half], products);
                }
            }
        }
        for row in 0..ROWS {
            for half in 0..2 {
                let sums = _mm256_madd_epi16(narrow[row][half], _mm256_set1_epi16(1));
                wide[row][half] = _mm256_add_epi32(wide[row][half], sums);
            }
        }
    }
    // SAFETY: the sizes are equal, and any bits are a valid integer.
    unsafe { transmute(wide) }
}
