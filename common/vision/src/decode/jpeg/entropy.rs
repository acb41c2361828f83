//! Huffman-coded coefficients (ITU-T T.81, F.2.2 and G.2): DC values are decoded, AC values only stepped over.

use std::ops::RangeInclusive;

const LOOKUP_BITS: u32 = 12;
const END_OF_BLOCK: u8 = 0x00;
const SIXTEEN_ZEROS: u8 = 0xf0;

/// The bits of one restart interval, with stuffed bytes already removed. Zeros follow the end.
pub(super) struct Bits<'a> {
    bytes: &'a [u8],
    next: usize,
    /// The next `count` bits, at the top.
    buffer: u64,
    count: u32,
}

impl<'a> Bits<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, next: 0, buffer: 0, count: 0 }
    }

    /// Whether more bits were taken than there are.
    pub fn overran(&self) -> bool {
        self.next * 8 - self.count as usize > self.bytes.len() * 8
    }

    /// Makes at least 56 bits ready: two codes and their values.
    #[inline(always)]
    fn refill(&mut self) {
        let rest = self.bytes.get(self.next..).unwrap_or_default();
        let word = rest.first_chunk().copied().unwrap_or_else(|| last_word(rest));
        self.buffer |= u64::from_be_bytes(word) >> self.count;
        self.next += (63 - self.count as usize) / 8;
        self.count |= 56;
    }

    #[inline(always)]
    fn peek(&self, length: u32) -> usize {
        (self.buffer >> 1 >> (63 - length)) as usize
    }

    #[inline(always)]
    fn take(&mut self, length: u32) -> usize {
        let bits = self.peek(length);
        self.buffer <<= length;
        self.count -= length;
        bits
    }

    pub fn bit(&mut self) -> bool {
        self.refill();
        self.take(1) == 1
    }

    fn skip(&mut self, length: u32) {
        for half in [length / 2, length - length / 2] {
            self.refill();
            self.take(half);
        }
    }
}

#[cold]
fn last_word(rest: &[u8]) -> [u8; 8] {
    std::array::from_fn(|index| rest.get(index).copied().unwrap_or(0))
}

/// All the AC codes that start within one lookup, taken at once.
#[derive(Clone, Copy, Default)]
#[repr(align(4))]
struct Stride {
    bits: u8,
    coefficients: u8,
    ends_block: bool,
}

pub(super) struct Huffman {
    /// The length and symbol of the code that starts each 12-bit string; length 0 if it is longer.
    short: Box<[(u8, u8); 1 << LOOKUP_BITS]>,
    /// The longer codes: where each one's 16-bit strings end, its length and its symbol.
    long: Vec<(usize, u8, u8)>,
    strides: Box<[Stride; 1 << LOOKUP_BITS]>,
}

impl Huffman {
    /// `counts` are the numbers of codes of each length.
    pub fn new(counts: &[u8; 16], symbols: &[u8], with_strides: bool) -> Option<Self> {
        let (short, strides) = (Box::new([(0, 0); _]), Box::new([Stride::default(); _]));
        let mut table = Self { short, long: Vec::new(), strides };
        let lengths =
            (1..).zip(counts).flat_map(|(length, &count)| std::iter::repeat_n(length, count.into()));
        let mut start = 0;
        for (length, &symbol) in lengths.zip(symbols) {
            let end = Some(start + (1 << (16 - length))).filter(|end| *end <= 1 << 16)?;
            if u32::from(length) <= LOOKUP_BITS {
                table.short[start >> (16 - LOOKUP_BITS)..end >> (16 - LOOKUP_BITS)].fill((length, symbol));
            } else {
                table.long.push((end, length, symbol));
            }
            start = end;
        }
        if with_strides {
            *table.strides = std::array::from_fn(|window| table.stride(window));
        }
        Some(table)
    }

    fn stride(&self, window: usize) -> Stride {
        let mut stride = Stride::default();
        while !stride.ends_block {
            let (length, symbol) = self.short[(window << stride.bits) % (1 << LOOKUP_BITS)];
            if length == 0 || u32::from(stride.bits + length) > LOOKUP_BITS {
                break;
            }
            stride.bits += length + (symbol & 15);
            stride.ends_block = symbol & 15 == 0 && symbol != SIXTEEN_ZEROS;
            stride.coefficients += if stride.ends_block { 0 } else { (symbol >> 4) + 1 };
        }
        // One that holds no code never fits in a block, and so is never taken.
        Stride { coefficients: if stride.bits == 0 { 64 } else { stride.coefficients }, ..stride }
    }

    /// Leaves at least 40 bits ready.
    #[inline(always)]
    fn symbol(&self, bits: &mut Bits) -> Option<u8> {
        bits.refill();
        let (length, symbol) = match self.short[bits.peek(LOOKUP_BITS)] {
            (0, _) => self.long_code(bits.peek(16))?,
            code => code,
        };
        bits.take(length.into());
        Some(symbol)
    }

    fn long_code(&self, window: usize) -> Option<(u8, u8)> {
        let &(_, length, symbol) = self.long.get(self.long.partition_point(|code| code.0 <= window))?;
        Some((length, symbol))
    }

    #[inline(always)]
    pub fn dc_difference(&self, bits: &mut Bits) -> Option<i16> {
        let size = self.symbol(bits).filter(|size| *size < 16)?;
        let (value, range) = (bits.take(size.into()) as i32, 1 << size);
        Some(if 2 * value < range { value - range + 1 } else { value } as i16)
    }

    /// Steps over the 63 AC coefficients of a sequential block.
    #[inline(always)]
    pub fn skip_block(&self, bits: &mut Bits) -> Option<()> {
        let mut next = 1;
        while next < 64 {
            bits.refill();
            for _ in 0..2 {
                let stride = self.strides[bits.peek(LOOKUP_BITS)];
                if next + usize::from(stride.coefficients) >= 64 {
                    let symbol = self.symbol(bits)?;
                    bits.take((symbol & 15).into());
                    next += if symbol == END_OF_BLOCK { 64 } else { usize::from(symbol >> 4) + 1 };
                    break;
                }
                bits.take(stride.bits.into());
                if stride.ends_block {
                    return Some(());
                }
                next += usize::from(stride.coefficients);
            }
        }
        Some(())
    }

    /// Steps over one block's `band` in a progressive scan.
    ///
    /// A `refining` scan has a bit for each coefficient that is already nonzero, so those are tracked.
    /// `empty_blocks` is what remains of a run of blocks with no new coefficient.
    pub fn skip_band(
        &self,
        bits: &mut Bits,
        band: &RangeInclusive<u32>,
        refining: bool,
        nonzero: &mut u64,
        empty_blocks: &mut usize,
    ) -> Option<()> {
        let known = if refining { *nonzero } else { 0 };
        let mut ahead = band_mask(band);
        while *empty_blocks == 0 && ahead != 0 {
            let symbol = self.symbol(bits)?;
            let (run, size) = (u32::from(symbol >> 4), u32::from(symbol & 15));
            if size == 0 && symbol != SIXTEEN_ZEROS {
                *empty_blocks = (1 << run) + bits.take(run);
                break;
            }
            bits.take(size);
            let zeros = (0..run).fold(ahead & !known, |zeros, _| zeros & zeros.wrapping_sub(1));
            let target = zeros & zeros.wrapping_neg();
            let passed = target | target.wrapping_sub(1);
            bits.skip((ahead & known & passed).count_ones());
            *nonzero |= if size == 0 { 0 } else { target };
            ahead &= !passed;
        }
        bits.skip((ahead & known).count_ones());
        *empty_blocks = empty_blocks.saturating_sub(1);
        Some(())
    }
}

/// A bit for each coefficient of a band within 0 to 63.
pub(super) fn band_mask(band: &RangeInclusive<u32>) -> u64 {
    u64::MAX << band.start() & u64::MAX >> (63 - band.end())
}
