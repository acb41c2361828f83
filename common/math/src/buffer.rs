//! Scratch space for kernels.

const CACHE_LINE: usize = 64;

/// Reusable room for floats. It starts on a cache line, so that no vector store straddles two.
#[derive(Clone, Default)]
pub struct Buffer(Vec<f32>);

impl Buffer {
    /// Room for `len` values, holding whatever was there.
    pub fn sized(&mut self, len: usize) -> &mut [f32] {
        let room = len + CACHE_LINE / size_of::<f32>();
        if self.0.len() < room {
            self.0 = vec![0.0; room];
        }
        let start = self.0.as_ptr().addr().wrapping_neg() % CACHE_LINE / size_of::<f32>();
        &mut self.0[start..][..len]
    }
}
