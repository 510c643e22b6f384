//! Suggests a correction for a misspelled name.

use ::std::vec::Vec;

/// Returns the first of the `candidates` with the smallest edit distance to `name`.
pub(crate) fn suggest_name<'a>(
    name: &str,
    candidates: impl Iterator<Item = &'a str>,
) -> Option<&'a str> {
    candidates.min_by_key(|candidate| compute_edit_distance(candidate, name))
}

/// Computes the Levenshtein distance in bytes, storing one row of the distance matrix.
fn compute_edit_distance(source: &str, target: &str) -> usize {
    let mut row: Vec<usize> = (0..=target.len()).collect();
    for source_byte in source.bytes() {
        let mut diagonal = row[0];
        row[0] += 1;
        for (index, target_byte) in target.bytes().enumerate() {
            let substitution_cost = diagonal + usize::from(source_byte != target_byte);
            let insertion_cost = row[index] + 1;
            let deletion_cost = row[index + 1] + 1;
            diagonal = row[index + 1];
            row[index + 1] = substitution_cost.min(insertion_cost).min(deletion_cost);
        }
    }
    row[target.len()]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn edit_distance_counts_insertions_deletions_and_substitutions() {
        assert_eq!(compute_edit_distance("saxpy", "saxpy"), 0);
        assert_eq!(compute_edit_distance("sum", "sum_f32"), 4);
        assert_eq!(compute_edit_distance("sum_f32", "f32"), 4);
        assert_eq!(compute_edit_distance("kitten", "sitting"), 3);
    }

    #[test]
    fn suggestion_has_smallest_edit_distance() {
        let candidates = ["matmul", "saxpy", "sum"];
        assert_eq!(suggest_name("saxpi", candidates.into_iter()), Some("saxpy"));
    }
}
