//! Decodes the integers and attribute values of 32-bit little-endian DWARF, versions 2 to 5.
//!
//! Each method returns `None` for truncated or unsupported input.

pub(super) const IMPLICIT_CONST_FORM: u64 = 0x21;

/// The size of an offset into a section.
pub(super) const OFFSET_SIZE: usize = 4;

#[derive(Clone, Copy)]
pub(super) enum Value {
    /// A constant or a flag.
    Integer(i128),
    /// The offset of an entry in the unit.
    Reference(usize),
    /// The offset of a string in `.debug_info`.
    InlineString(usize),
    /// The offset of a string in `.debug_str`.
    StringOffset(usize),
    /// An index into `.debug_str_offsets`.
    StringIndex(usize),
    /// An address, an expression, or another value that does not describe a type.
    Other,
}

pub(super) struct Reader<'a> {
    bytes: &'a [u8],
    pub(super) offset: usize,
}

impl<'a> Reader<'a> {
    pub(super) fn new(bytes: &'a [u8], offset: usize) -> Self {
        Self { bytes, offset }
    }

    /// Reads an unsigned integer of `size` bytes, at most 8.
    pub(super) fn read_fixed(&mut self, size: usize) -> Option<u64> {
        let mut bytes = [0; 8];
        bytes.get_mut(..size)?.copy_from_slice(self.read_bytes(size)?);
        Some(u64::from_le_bytes(bytes))
    }

    /// Reads an unsigned LEB128 number.
    pub(super) fn read_unsigned(&mut self) -> Option<u64> {
        Some(self.read_leb128()?.0 as u64)
    }

    /// Reads a signed LEB128 number.
    pub(super) fn read_signed(&mut self) -> Option<i128> {
        let (bits, bit_count) = self.read_leb128()?;
        let unused_bit_count = i128::BITS - bit_count;
        Some(bits << unused_bit_count >> unused_bit_count)
    }

    /// Reads a null-terminated string.
    pub(super) fn read_string(&mut self) -> Option<&'a [u8]> {
        let string = std::ffi::CStr::from_bytes_until_nul(self.bytes.get(self.offset..)?).ok()?;
        self.offset += string.count_bytes() + 1;
        Some(string.to_bytes())
    }

    /// Reads a value that is encoded as the `DW_FORM_*` constant `form`.
    pub(super) fn read_value(&mut self, form: u64, address_size: usize) -> Option<Value> {
        Some(match form {
            // data1, flag; data2; data4, sec_offset; data8; udata; sdata; flag_present
            0x0b | 0x0c => Value::Integer(self.read_fixed(1)?.into()),
            0x05 => Value::Integer(self.read_fixed(2)?.into()),
            0x06 | 0x17 => Value::Integer(self.read_fixed(4)?.into()),
            0x07 => Value::Integer(self.read_fixed(8)?.into()),
            0x0f => Value::Integer(self.read_unsigned()?.into()),
            0x0d => Value::Integer(self.read_signed()?),
            0x19 => Value::Integer(1),
            // ref1, ref2, ref4, ref8; ref_udata
            0x11..=0x14 => Value::Reference(self.read_fixed(1 << (form - 0x11))? as usize),
            0x15 => Value::Reference(self.read_unsigned()? as usize),
            // string; strp; strx; strx1 to strx4
            0x08 => {
                let offset = self.offset;
                self.read_string()?;
                Value::InlineString(offset)
            }
            0x0e => Value::StringOffset(self.read_fixed(OFFSET_SIZE)? as usize),
            0x1a => Value::StringIndex(self.read_unsigned()? as usize),
            0x25..=0x28 => Value::StringIndex(self.read_fixed((form - 0x24) as usize)? as usize),
            _ => {
                let size = self.read_payload_size(form, address_size)?;
                self.read_bytes(size)?;
                Value::Other
            }
        })
    }

    /// Returns the number of bytes to skip for a [`Value::Other`].
    fn read_payload_size(&mut self, form: u64, address_size: usize) -> Option<usize> {
        Some(match form {
            // addr; addrx1 to addrx4; line_strp; data16
            0x01 => address_size,
            0x29..=0x2c => (form - 0x28) as usize,
            0x1f => OFFSET_SIZE,
            0x1e => 16,
            // block1; block2; block4; block, exprloc
            0x0a => self.read_fixed(1)? as usize,
            0x03 => self.read_fixed(2)? as usize,
            0x04 => self.read_fixed(4)? as usize,
            0x09 | 0x18 => self.read_unsigned()? as usize,
            // addrx, loclistx, rnglistx
            0x1b | 0x22 | 0x23 => self.read_unsigned().map(|_index| 0)?,
            _ => return None,
        })
    }

    fn read_bytes(&mut self, count: usize) -> Option<&'a [u8]> {
        let bytes = self.bytes.get(self.offset..self.offset.checked_add(count)?)?;
        self.offset += count;
        Some(bytes)
    }

    /// Returns the bits of a LEB128 number, and their count.
    fn read_leb128(&mut self) -> Option<(i128, u32)> {
        let mut bits = 0;
        let mut bit_count = 0;
        while bit_count < u64::BITS {
            let byte = *self.bytes.get(self.offset)?;
            self.offset += 1;
            bits |= i128::from(byte & 0x7f) << bit_count;
            bit_count += 7;
            if byte < 0x80 {
                return Some((bits, bit_count));
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn leb128_examples_of_the_standard_are_decoded() {
        assert_eq!(Reader::new(&[0xb9, 0x64], 0).read_unsigned(), Some(12857));
        assert_eq!(Reader::new(&[0xff, 0x00], 0).read_signed(), Some(127));
        assert_eq!(Reader::new(&[0xff, 0x7e], 0).read_signed(), Some(-129));
    }

    #[test]
    fn truncated_and_overlong_values_are_rejected() {
        assert_eq!(Reader::new(&[0x80], 0).read_unsigned(), None);
        assert_eq!(Reader::new(&[0x80; 32], 0).read_unsigned(), None);
        assert_eq!(Reader::new(b"name", 0).read_string(), None);
        assert!(Reader::new(&[5, 1, 2], 0).read_value(0x18, 8).is_none());
    }
}
