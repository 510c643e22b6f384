//! Combines the interfaces of a build's sources, and applies the signatures file to the result.

use std::collections::HashMap;

use anyhow::{Context, Result, bail};

use super::compare::{Comparer, Strictness};
use super::model::{HostInterface, Type, TypeKind};

impl HostInterface {
    /// Adds the functions of another source. Equal types are shared, and a different type whose
    /// name is in use gets trailing underscores.
    pub(crate) fn merge_from(&mut self, other: Self) -> Result<()> {
        for (symbol, function) in &other.functions {
            let Some(first) = self.functions.get(symbol) else { continue };
            Comparer::new(self, &other, Strictness::Identical)
                .compare_signatures(&first.signature, &function.signature)
                .with_context(|| {
                    format!("{} and {} both define `{symbol}`", first.source, function.source)
                })?;
        }
        let mut new_names = HashMap::new();
        for name in other.types.keys() {
            let new_name = self.select_name(name, &other, &new_names);
            new_names.insert(name.clone(), new_name);
        }
        let rename_type = |ty: &mut Type| {
            let name = ty.get_base_name_mut();
            if let Some(new_name) = new_names.get(name) {
                name.clone_from(new_name);
            }
        };

        for (name, mut definition) in other.types {
            definition.list_types_mut().into_iter().for_each(rename_type);
            let name = &new_names[&name];
            if self.types.get(name).is_none_or(|first| first.kind == TypeKind::Incomplete) {
                self.types.insert(name.clone(), definition);
            }
        }
        for (symbol, mut function) in other.functions {
            function.signature.iter_types_mut().for_each(rename_type);
            self.functions.entry(symbol).or_insert(function);
        }
        self.omitted.extend(other.omitted);
        Ok(())
    }

    /// Returns the API of the signatures file `self`, for a build that defines `built`.
    /// `explain_unbuilt` receives the source of each listed function that the build lacks.
    ///
    /// With `trusts_file`, a listed function also counts as built if its type is unknown.
    pub(crate) fn apply_to_build(
        mut self,
        built: &Self,
        trusts_file: bool,
        explain_unbuilt: impl Fn(&str) -> String,
    ) -> Result<Self> {
        let mut comparer = Comparer::new(&self, built, Strictness::Compatible);
        for (symbol, listed) in &self.functions {
            if let Some(function) = built.functions.get(symbol) {
                comparer
                    .compare_signatures(&listed.signature, &function.signature)
                    .with_context(|| format!("in `{}`", function.declaration))?;
            } else if let Some(reason) = built.omitted.get(symbol).filter(|_| !trusts_file) {
                bail!("`{symbol}` is listed, but {reason}");
            }
        }

        for (symbol, listed) in &mut self.functions {
            if !built.functions.contains_key(symbol) && !built.omitted.contains_key(symbol) {
                listed.unbuilt_reason = Some(explain_unbuilt(&listed.source));
            }
        }
        self.omitted = if trusts_file { Default::default() } else { built.omitted.clone() };
        for symbol in built.functions.keys().filter(|symbol| !self.functions.contains_key(*symbol))
        {
            self.omitted.insert(symbol.clone(), "it is not in the signatures file".to_owned());
        }
        self.adopt_stream_type(built);
        Ok(self)
    }

    /// Returns one warning for each reason why functions have no declaration.
    pub(crate) fn list_warnings(&self) -> Vec<String> {
        let mut omitted: Vec<_> = self.omitted.iter().collect();
        omitted.sort_by_key(|(_, reason)| *reason);
        let format_warning = |group: &[(&String, &String)]| {
            let symbols: Vec<_> = group.iter().map(|(symbol, _)| symbol.as_str()).collect();
            format!("`ffi` has no declaration for `{}`: {}", symbols.join("`, `"), group[0].1)
        };
        omitted.chunk_by(|first, second| first.1 == second.1).map(format_warning).collect()
    }

    /// Returns the name in `self` for the type `name` of `other`.
    fn select_name(&self, name: &str, other: &Self, new_names: &HashMap<String, String>) -> String {
        let mut candidate = name.trim_end_matches('_').to_owned();
        loop {
            let is_usable = if self.types.contains_key(&candidate) {
                let mut comparer = Comparer::new(self, other, Strictness::Identical);
                comparer.compare_names(&candidate, name).is_ok()
            } else {
                candidate.len() >= name.len() && !new_names.values().any(|used| *used == candidate)
            };
            if is_usable {
                return candidate;
            }
            candidate.push('_');
        }
    }

    /// A file that was written from a CUDA build also serves a HIP build of the same sources.
    fn adopt_stream_type(&mut self, built: &Self) {
        let streams = built.types.values().filter(|definition| definition.kind == TypeKind::Stream);
        let [built_stream] = streams.collect::<Vec<_>>()[..] else { return };
        let mut listed_streams: Vec<_> =
            self.types.values_mut().filter(|listed| listed.kind == TypeKind::Stream).collect();
        if let [listed_stream] = &mut listed_streams[..] {
            listed_stream.clone_from(built_stream);
        }
    }
}
