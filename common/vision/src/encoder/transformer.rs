//! The stack of pre-norm blocks that every tower is built on (Dosovitskiy and others, 2021).

use std::sync::Mutex;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tagmill_math::Buffer;

use super::attention::Head;
use super::layers::{Buffers, Linear, Matrix, Mlp, Norm, Packed};

/// Tokens that one thread takes through a layer: no fewer than pay for reading the weights, and no more than
/// stay in its cache.
const MIN_SHARE: usize = 24;
const MAX_SHARE: usize = 132;

#[derive(Serialize, Deserialize)]
pub struct Transformer<M> {
    pub heads: usize,
    pub blocks: Vec<Block<M>>,
    pub final_norm: Norm,
    /// From finished runs, so that the next need not fault in fresh pages.
    #[serde(skip)]
    pub spare: Mutex<Vec<Scratch>>,
}

#[derive(Default)]
pub struct Scratch {
    projected: Buffer,
    shares: Vec<Buffers>,
    heads: Vec<Head>,
}

#[derive(Serialize, Deserialize)]
pub struct Block<M> {
    pub norm: Norm,
    pub query_key_value: Linear<M>,
    pub output: Linear<M>,
    pub mlp: Mlp<M>,
}

impl<M> Transformer<M> {
    pub fn width(&self) -> usize {
        self.final_norm.gain.len()
    }
}

impl Transformer<Matrix> {
    pub fn pack(self) -> Transformer<Packed> {
        let blocks = self.blocks.into_par_iter().map(|block| Block {
            norm: block.norm,
            query_key_value: block.query_key_value.pack(),
            output: block.output.pack(),
            mlp: block.mlp.pack(),
        });
        Transformer {
            heads: self.heads,
            blocks: blocks.collect(),
            final_norm: self.final_norm,
            spare: self.spare,
        }
    }
}

impl Transformer<Packed> {
    /// The final state of the tokens from `first_wanted` on.
    pub fn run(&self, mut tokens: Vec<f32>, first_wanted: usize) -> Vec<f32> {
        let width = self.width();
        let count = tokens.len() / width;
        let share = share(count);
        let mut scratch = self.spare.lock().expect("no holder panics").pop().unwrap_or_default();
        let Scratch { projected, shares: buffers, heads } = &mut scratch;
        let projected = projected.sized(3 * tokens.len());
        buffers.resize_with(count.div_ceil(share), Buffers::default);
        heads.extend((heads.len()..self.heads).map(|at| Head::new(at, self.heads, width)));

        for (layer, block) in self.blocks.iter().enumerate() {
            let shares = (
                tokens.par_chunks(share * width),
                projected.par_chunks_mut(share * 3 * width),
                &mut *buffers,
            );
            shares.into_par_iter().for_each(|(tokens, projected, [normed, _])| {
                block.query_key_value.product_into(block.norm.apply(tokens, normed), projected);
            });

            let first = if layer + 1 == self.blocks.len() { first_wanted } else { 0 };
            heads.par_iter_mut().for_each(|head| head.attend(projected, &block.query_key_value.bias, first));

            let shares = tokens[first * width..].par_chunks_mut(share * width).zip(&mut *buffers);
            shares.enumerate().for_each(|(at, (tokens, buffers))| {
                let [mixed, outputs] = buffers;
                let mixed = mixed.sized(tokens.len());
                heads.iter().for_each(|head| head.write(at * share, mixed));
                block.output.add_to(tokens, mixed, outputs);
                block.mlp.add_to(tokens, buffers);
            });
        }
        let normed = self.final_norm.apply(&tokens[first_wanted * width..], &mut scratch.projected).to_vec();
        self.spare.lock().expect("no holder panics").push(scratch);
        normed
    }
}

/// Splits tokens evenly, in multiples of the six rows that the matrix kernels take at a time.
fn share(tokens: usize) -> usize {
    let shares = rayon::current_num_threads().min(tokens / MIN_SHARE).max(tokens.div_ceil(MAX_SHARE));
    tokens.div_ceil(shares).next_multiple_of(6)
}
