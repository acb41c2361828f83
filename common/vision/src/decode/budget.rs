//! Limits on one image, and the memory that all of a process's decoders share.

use std::sync::{Condvar, Mutex, PoisonError};

use super::{DecodeError, Result, raster};

pub const MAX_PIXELS: u64 = 250_000_000;
pub const MAX_SIDE: u32 = 100_000;
/// Bytes that all running calls of `decode` may hold between them.
pub const MEMORY_BUDGET: u64 = 1 << 30;

static RESERVED: Mutex<u64> = Mutex::new(0);
static RELEASED: Condvar = Condvar::new();

/// One image's share of the budget, returned on drop.
pub(super) struct Lease {
    pub min_side: u32,
    bytes: u64,
}

pub(super) fn check_size(width: u32, height: u32) -> Result<u64> {
    match u64::from(width) * u64::from(height) {
        0 => Err(DecodeError::damaged("its width or height is zero")),
        pixels if pixels <= MAX_PIXELS && width.max(height) <= MAX_SIDE => Ok(pixels),
        _ => Err(DecodeError::TooManyPixels { width, height }),
    }
}

impl Lease {
    pub fn new(min_side: u32) -> Self {
        Self { min_side, bytes: 0 }
    }

    /// Waits until there is room for a decoder's `bytes` and for finishing its raster, which is the image
    /// reduced `scale` times. An earlier reservation is given up first, so no thread waits while it holds one.
    pub fn reserve(&mut self, (width, height): (u32, u32), scale: u32, bytes: u64) -> Result<()> {
        check_size(width, height)?;
        let finishing = raster::finishing_bytes(width.div_ceil(scale), height.div_ceil(scale), self.min_side);
        let bytes = bytes.saturating_add(finishing);
        if bytes > MEMORY_BUDGET {
            return Err(DecodeError::TooMuchMemory { width, height, bytes });
        }
        self.release();
        let reserved = RESERVED.lock().unwrap_or_else(PoisonError::into_inner);
        let waited = RELEASED.wait_while(reserved, |reserved| *reserved + bytes > MEMORY_BUDGET);
        *waited.unwrap_or_else(PoisonError::into_inner) += bytes;
        self.bytes = bytes;
        Ok(())
    }

    fn release(&mut self) {
        if self.bytes > 0 {
            *RESERVED.lock().unwrap_or_else(PoisonError::into_inner) -= std::mem::take(&mut self.bytes);
            RELEASED.notify_all();
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.release();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering};

    use super::*;

    #[test]
    fn large_leases_take_turns() {
        let holders = AtomicU32::new(0);
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| {
                    let mut lease = Lease::new(1);
                    lease.reserve((1, 1), 1, MEMORY_BUDGET / 3).unwrap();
                    lease.reserve((1, 1), 1, MEMORY_BUDGET * 2 / 5).unwrap();
                    assert!(holders.fetch_add(1, Ordering::SeqCst) < 2);
                    std::thread::sleep(std::time::Duration::from_millis(5));
                    holders.fetch_sub(1, Ordering::SeqCst);
                });
            }
        });
    }
}
