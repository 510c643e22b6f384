//! Decodes the subset of MessagePack that LLVM writes. A complete library would add to the build
//! time of every user.

use serde_json::{Map, Value};

/// Bounds the recursion on corrupt input. Valid metadata nests less deeply.
const MAX_DEPTH: u32 = 16;

/// Decodes the first value in `bytes`. Returns `None` if it is corrupt or of an unsupported type.
pub(super) fn decode_value(bytes: &[u8]) -> Option<Value> {
    Decoder { remaining: bytes }.read_value(0)
}

struct Decoder<'a> {
    remaining: &'a [u8],
}

impl Decoder<'_> {
    fn read_value(&mut self, depth: u32) -> Option<Value> {
        if depth > MAX_DEPTH {
            return None;
        }
        let tag = *self.remaining.split_off_first()?;
        match tag {
            0x00..=0x7F => Some(tag.into()),
            0x80..=0x8F => self.read_map(u64::from(tag & 0x0F), depth),
            0x90..=0x9F => self.read_array(u64::from(tag & 0x0F), depth),
            0xA0..=0xBF => self.read_string(u64::from(tag & 0x1F)),
            0xC0 => Some(Value::Null),
            0xC2 => Some(false.into()),
            0xC3 => Some(true.into()),
            0xCC..=0xCF => self.read_integer(1 << (tag - 0xCC)).map(Value::from),
            0xD9..=0xDB => {
                let length = self.read_integer(1 << (tag - 0xD9))?;
                self.read_string(length)
            }
            0xDC | 0xDD => {
                let length = self.read_integer(2 << (tag - 0xDC))?;
                self.read_array(length, depth)
            }
            0xDE | 0xDF => {
                let length = self.read_integer(2 << (tag - 0xDE))?;
                self.read_map(length, depth)
            }
            _ => None,
        }
    }

    /// Reads a big-endian integer of `width` bytes.
    fn read_integer(&mut self, width: usize) -> Option<u64> {
        let bytes = self.remaining.split_off(..width)?;
        Some(bytes.iter().fold(0, |integer, byte| integer << 8 | u64::from(*byte)))
    }

    fn read_string(&mut self, length: u64) -> Option<Value> {
        let bytes = self.remaining.split_off(..usize::try_from(length).ok()?)?;
        str::from_utf8(bytes).ok().map(Value::from)
    }

    fn read_array(&mut self, length: u64, depth: u32) -> Option<Value> {
        (0..length).map(|_| self.read_value(depth + 1)).collect()
    }

    fn read_map(&mut self, length: u64, depth: u32) -> Option<Value> {
        let mut map = Map::new();
        for _ in 0..length {
            let Value::String(key) = self.read_value(depth + 1)? else { return None };
            map.insert(key, self.read_value(depth + 1)?);
        }
        Some(map.into())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn short_and_long_encodings_give_the_same_value() {
        let short = b"\x81\xA1k\x93\x07\xC3\xC0";
        let long = b"\xDE\x00\x01\xD9\x01k\xDD\x00\x00\x00\x03\xCD\x00\x07\xC3\xC0";
        let expected = Some(json!({ "k": [7, true, null] }));
        assert_eq!(decode_value(short), expected);
        assert_eq!(decode_value(long), expected);
    }

    #[test]
    fn nesting_beyond_the_depth_limit_is_rejected() {
        let nest_arrays = |depth: u32| [vec![0x91; depth as usize], vec![0]].concat();
        assert!(decode_value(&nest_arrays(MAX_DEPTH)).is_some());
        assert_eq!(decode_value(&nest_arrays(MAX_DEPTH + 1)), None);
    }
}
