//! Reads the little-endian fields of binary workbooks.

use crate::cell::Cell;

/// A cursor whose methods return `None` past the end of its bytes.
#[derive(Debug, Clone, Copy)]
pub(super) struct ByteReader<'a> {
    /// The unread bytes.
    pub rest: &'a [u8],
}

impl<'a> ByteReader<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes }
    }

    pub fn read_bytes(&mut self, length: usize) -> Option<&'a [u8]> {
        self.rest.split_off(..length)
    }

    pub fn read_array<const LENGTH: usize>(&mut self) -> Option<[u8; LENGTH]> {
        self.read_bytes(LENGTH)?.try_into().ok()
    }

    pub fn read_u8(&mut self) -> Option<u8> {
        self.read_array().map(u8::from_le_bytes)
    }

    pub fn read_u16(&mut self) -> Option<u16> {
        self.read_array().map(u16::from_le_bytes)
    }

    pub fn read_u32(&mut self) -> Option<u32> {
        self.read_array().map(u32::from_le_bytes)
    }

    pub fn read_f64(&mut self) -> Option<f64> {
        self.read_array().map(f64::from_le_bytes)
    }

    /// Reads a number in the 30-bit RK encoding ([MS-XLS] 2.5.217).
    pub fn read_rk_number(&mut self) -> Option<f64> {
        let bits = self.read_u32()?;
        let is_integer = bits & 2 != 0;
        let number = if is_integer {
            f64::from(bits.cast_signed() >> 2)
        } else {
            f64::from_bits(u64::from(bits & !3) << 32)
        };
        Some(if bits & 1 == 0 {
            number
        } else {
            number / 100.0
        })
    }

    /// Reads the code of an error such as `#N/A`.
    pub fn read_error_cell(&mut self) -> Option<Cell<'static>> {
        Some(Cell::Error(match self.read_u8()? {
            0x00 => "#NULL!",
            0x07 => "#DIV/0!",
            0x0F => "#VALUE!",
            0x17 => "#REF!",
            0x1D => "#NAME?",
            0x24 => "#NUM!",
            _ => "#N/A",
        }))
    }

    /// Reads `length` UTF-16 code units.
    pub fn read_utf16(&mut self, length: usize) -> Option<String> {
        let bytes = self.read_bytes(length.checked_mul(2)?)?;
        Some(String::from_utf16le_lossy(bytes))
    }
}
