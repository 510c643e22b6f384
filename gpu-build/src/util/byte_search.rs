//! Substring search in compiler output, which is often megabytes long and not always UTF-8.

use std::iter;

use super::os;

/// Returns the byte offset of the first occurrence of `needle`.
pub(crate) fn find_first(haystack: &[u8], needle: &str) -> Option<usize> {
    os::find_bytes(haystack, needle.as_bytes())
}

/// Returns the byte offsets of the non-overlapping occurrences of `needle`, which must not be
/// empty.
pub(crate) fn find_all<'a>(
    haystack: &'a [u8],
    needle: &'a str,
) -> impl Iterator<Item = usize> + 'a {
    let mut start = 0;
    iter::from_fn(move || {
        let offset = start + find_first(&haystack[start..], needle)?;
        start = offset + needle.len();
        Some(offset)
    })
}

pub(crate) fn count_matches(haystack: &[u8], needle: &str) -> usize {
    find_all(haystack, needle).count()
}

pub(crate) fn contains_any(haystack: &[u8], needles: &[&str]) -> bool {
    needles.iter().any(|needle| find_first(haystack, needle).is_some())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn find_all_skips_overlapping_matches() {
        assert_eq!(find_all(b"aaa\xffaa", "aa").collect::<Vec<_>>(), [0, 4]);
    }
}
