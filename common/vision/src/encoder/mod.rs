//! Embeddings of images and text, from one vision transformer.
//!
//! A [`Checkpoint`] is a model's files as the hub serves them. It converts to [`ImageWeights`] and
//! [`TextWeights`], which hold all that an encoder needs and can be stored. [`ImageEncoder`] and
//! [`TextEncoder`] pack those for this CPU. An embedding has the same bits on any number of threads.
//!
//! The architectures are SigLIP (Zhai and others, 2023) and DINOv2 (Oquab and others, 2023).

mod attention;
mod checkpoint;
mod config;
mod dinov2;
mod image_tower;
mod kernels;
mod layers;
mod preprocess;
mod siglip;
mod tensors;
#[cfg(test)]
mod tests;
mod text_tower;
mod transformer;

pub use checkpoint::Checkpoint;
pub use image_tower::{ImageEncoder, ImageWeights};
pub use layers::Precision;
pub use text_tower::{TextEncoder, TextWeights};

/// Why a model's files cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum EncoderError {
    #[error("{file} cannot be read: {cause}")]
    Unreadable { file: &'static str, cause: String },
    #[error("{0} is not supported")]
    Unsupported(String),
    #[error("the model's files do not fit together: {0}")]
    Inconsistent(String),
}

type Result<T> = std::result::Result<T, EncoderError>;

fn unreadable<E: ToString>(file: &'static str) -> impl Fn(E) -> EncoderError {
    move |cause| EncoderError::Unreadable { file, cause: cause.to_string() }
}
