//! The file `prebuilt.json`. Released versions of its format must remain readable.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::target::Kind;
use crate::target::arch::{self, Arch};
use crate::util::digest::Digest;

pub(super) const FILE_NAME: &str = "prebuilt.json";

const FORMAT_VERSION: u64 = 1;

/// Named lists of text. A name with the default value is absent, so new options change no record.
pub(super) type Table = BTreeMap<String, Vec<String>>;

/// Digests by portable path or file name.
pub(super) type Digests = BTreeMap<String, String>;

#[derive(Debug, PartialEq)]
pub(super) struct Record {
    /// The options of the whole build.
    pub(super) options: Table,
    /// One element for each source and language, by description.
    pub(super) units: BTreeMap<String, Unit>,
    pub(super) inputs: Inputs,
    pub(super) toolchains: Vec<Toolchain>,
    /// For each library that the objects call: the symbols or symbol versions that they need.
    pub(super) requirements: Table,
    pub(super) outputs: Digests,
}

#[derive(Debug, PartialEq)]
pub(super) struct Unit {
    pub(super) archs: Vec<Arch>,
    /// By pass.
    pub(super) options: Table,
}

#[derive(Debug, PartialEq)]
pub(super) struct Inputs {
    pub(super) files: Digests,
    /// No `header_names` may exist in `searched_directories`, except those in `files`.
    pub(super) searched_directories: Vec<String>,
    pub(super) header_names: Vec<String>,
}

#[derive(Debug, PartialEq)]
pub(super) struct Toolchain {
    pub(super) kind: Kind,
    pub(super) version: (u32, u32),
    /// The version text of each compiler.
    pub(super) compilers: Vec<String>,
    pub(super) supported_archs: Vec<Arch>,
}

impl Record {
    pub(super) fn to_text(&self) -> String {
        let Self { options, units, inputs, toolchains, requirements, outputs } = self;
        let Inputs { files, searched_directories, header_names } = inputs;
        let units = units.iter().map(|(name, Unit { archs, options })| {
            (name.clone(), json!({ "archs": arch::list_names(archs), "options": options }))
        });
        let mut json = json!({
            "version": FORMAT_VERSION,
            "options": options,
            "units": Value::from_iter(units),
            "inputs": files,
            "searched_directories": searched_directories,
            "header_names": header_names,
            "toolchains": Value::from_iter(toolchains.iter().map(Toolchain::to_json)),
            "requirements": requirements,
            "outputs": outputs,
        });
        json["checksum"] = compute_checksum(&mut json).as_str().into();
        json.sort_all_objects();
        format!("{json:#}\n")
    }

    pub(super) fn parse(bytes: &[u8]) -> Result<Self> {
        let mut json: Value =
            serde_json::from_slice(bytes).with_context(|| format!("{FILE_NAME} is corrupt"))?;
        ensure!(
            json["version"] == FORMAT_VERSION,
            "{FILE_NAME} has the format version {}, but this gpu-build reads {FORMAT_VERSION}",
            json["version"]
        );
        let checksum = json.as_object_mut().and_then(|object| object.remove("checksum"));
        ensure!(
            checksum == Some(compute_checksum(&mut json).as_str().into()),
            "{FILE_NAME} is corrupt: its checksum differs"
        );
        Self::from_json(&json).with_context(|| format!("{FILE_NAME} has an invalid structure"))
    }

    fn from_json(json: &Value) -> Option<Self> {
        let parse_unit = |unit: &Value| {
            Some(Unit {
                archs: parse_archs(&unit["archs"])?,
                options: parse_table(&unit["options"])?,
            })
        };
        let toolchains = json["toolchains"].as_array()?.iter().map(Toolchain::from_json);
        Some(Self {
            options: parse_table(&json["options"])?,
            units: parse_map(&json["units"], parse_unit)?,
            inputs: Inputs {
                files: parse_map(&json["inputs"], parse_text)?,
                searched_directories: parse_texts(&json["searched_directories"])?,
                header_names: parse_texts(&json["header_names"])?,
            },
            toolchains: toolchains.collect::<Option<_>>()?,
            requirements: parse_table(&json["requirements"])?,
            outputs: parse_map(&json["outputs"], parse_text)?,
        })
    }
}

impl Toolchain {
    fn to_json(&self) -> Value {
        let Self { kind, version: (major, minor), compilers, supported_archs } = self;
        json!({
            "kind": kind.as_str(),
            "version": format!("{major}.{minor}"),
            "compilers": compilers,
            "supported_archs": arch::list_names(supported_archs),
        })
    }

    fn from_json(json: &Value) -> Option<Self> {
        let (major, minor) = json["version"].as_str()?.split_once('.')?;
        Some(Self {
            kind: json["kind"].as_str()?.parse().ok()?,
            version: (major.parse().ok()?, minor.parse().ok()?),
            compilers: parse_texts(&json["compilers"])?,
            supported_archs: parse_archs(&json["supported_archs"])?,
        })
    }
}

/// Does not depend on whitespace or line endings.
fn compute_checksum(json: &mut Value) -> Digest {
    json.sort_all_objects();
    Digest::from_bytes(json.to_string())
}

fn parse_map<T>(
    json: &Value,
    parse_value: impl Fn(&Value) -> Option<T>,
) -> Option<BTreeMap<String, T>> {
    json.as_object()?.iter().map(|(key, value)| Some((key.clone(), parse_value(value)?))).collect()
}

fn parse_table(json: &Value) -> Option<Table> {
    parse_map(json, parse_texts)
}

fn parse_texts(json: &Value) -> Option<Vec<String>> {
    json.as_array()?.iter().map(parse_text).collect()
}

fn parse_text(json: &Value) -> Option<String> {
    json.as_str().map(str::to_owned)
}

fn parse_archs(json: &Value) -> Option<Vec<Arch>> {
    json.as_array()?.iter().map(|name| Arch::parse(name.as_str()?).ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_record() -> Record {
        let table = Table::from([("flag".into(), vec!["-a".into(), "\"b\"\n".into()])]);
        let archs = vec![Arch::parse("sm_90a").unwrap()];
        Record {
            options: table.clone(),
            units: [("k.cu".into(), Unit { archs: archs.clone(), options: table.clone() })].into(),
            inputs: Inputs {
                files: [("./k.cu".into(), "01".into())].into(),
                searched_directories: vec![".".into()],
                header_names: vec!["a/b.h".into()],
            },
            toolchains: vec![Toolchain {
                kind: Kind::Cuda,
                version: (13, 0),
                compilers: vec!["nvcc".into()],
                supported_archs: archs,
            }],
            requirements: table,
            outputs: [("library.a".into(), "02".into())].into(),
        }
    }

    #[test]
    fn record_round_trips_with_either_line_ending() {
        let text = create_record().to_text();
        for text in [text.replace('\n', "\r\n"), text] {
            assert_eq!(Record::parse(text.as_bytes()).unwrap(), create_record());
        }
    }

    #[test]
    fn every_truncation_and_bit_flip_is_detected() {
        let bytes = create_record().to_text().trim_end().as_bytes().to_vec();
        for index in 0..bytes.len() {
            assert!(Record::parse(&bytes[..index]).is_err(), "truncated at {index}");
            let mut flipped = bytes.clone();
            flipped[index] ^= 1;
            assert!(Record::parse(&flipped).is_err(), "flipped at {index}");
        }
    }
}
