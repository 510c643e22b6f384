//! Suggests a valid name for a misspelled arch.

use super::Arch;

/// Maps the prefix of a name without digits to a suggestion. The first match is used.
const SUGGESTIONS_BY_PREFIX: [(&str, &str); 11] = [
    // NVIDIA's microarchitectures, each with its first arch.
    ("pascal", "sm_60"),
    ("volta", "sm_70"),
    ("turing", "sm_75"),
    ("ampere", "sm_80"),
    ("ada", "sm_89"),
    ("hopper", "sm_90"),
    ("blackwell", "sm_100"),
    // The keywords of an arch list.
    ("na", "native"),
    ("all_m", "all-major"),
    ("allm", "all-major"),
    ("al", "all"),
];

/// The length of the longest model number, such as `1030` or `120f`.
const MAX_MODEL_LENGTH: usize = 4;

/// Returns an arch or keyword that is similar to `name`, which must be lowercase.
pub(super) fn suggest_name(name: &str) -> Option<String> {
    match name.find(|c: char| c.is_ascii_digit()) {
        Some(model_offset) => suggest_by_model(name, model_offset).map(|arch| arch.to_string()),
        None => suggest_by_prefix(name).map(str::to_owned),
    }
}

fn suggest_by_prefix(name: &str) -> Option<&'static str> {
    let (_, suggestion) =
        SUGGESTIONS_BY_PREFIX.iter().find(|(prefix, _)| name.starts_with(prefix))?;
    Some(suggestion)
}

/// Builds an arch from the first letter of `name` and the model number at `model_offset`.
fn suggest_by_model(name: &str, model_offset: usize) -> Option<Arch> {
    let prefix = match name.chars().next() {
        Some('g') => "gfx",
        Some('c') => "compute_",
        _ => "sm_",
    };
    let model: String = name[model_offset..]
        .chars()
        .filter(char::is_ascii_alphanumeric)
        .take(MAX_MODEL_LENGTH)
        .collect();
    let parse_model = |model: &str| Arch::parse_lowercase(&format!("{prefix}{model}"));

    // Remove trailing characters (`860` to `86`), or else add a minor version (`8` to `80`).
    let truncated = (1..=model.len()).rev().find_map(|length| parse_model(&model[..length]));
    truncated.or_else(|| parse_model(&format!("{model}0")))
}
