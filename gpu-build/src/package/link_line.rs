//! Orders the libraries of all builds in one build script.
//!
//! GNU ld resolves a symbol only from libraries that follow its use. rustc moves a library that is
//! named again to the end of the line, so a later call can correct the order of earlier ones.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::libraries::Library;
use crate::formats::library_symbols::ArchiveSymbols;
use crate::util::files;

/// The libraries that the build script has linked. The fields are in link order.
pub(crate) struct LinkLine {
    /// Each precedes those whose symbols it uses.
    archives: Vec<Archive>,
    toolkit_libraries: Vec<Library>,
    runtimes: Vec<Library>,
}

struct Archive {
    library: Library,
    path: PathBuf,
    /// Read on demand, since a script with one archive needs no symbols.
    symbols: Option<ArchiveSymbols>,
}

impl LinkLine {
    pub(crate) const fn new() -> Self {
        Self { archives: Vec::new(), toolkit_libraries: Vec::new(), runtimes: Vec::new() }
    }

    /// Adds a build's archive `library`, whose file is `path`. Returns the libraries to name now.
    pub(crate) fn add_archive(
        &mut self,
        library: &Library,
        path: PathBuf,
        runtimes: &[Library],
    ) -> Result<Vec<Library>> {
        let mut moved = vec![Archive { library: library.clone(), path, symbols: None }];
        // Other archives stay in place, ahead of any library that the script has linked itself.
        for mut archive in std::mem::take(&mut self.archives) {
            if archive.is_used_by(&mut moved)? {
                moved.push(archive);
            } else {
                self.archives.push(archive);
            }
        }
        move_to_end(&mut self.runtimes, runtimes);

        let mut libraries: Vec<_> = moved.iter().map(|archive| archive.library.clone()).collect();
        libraries.extend(self.toolkit_libraries.iter().chain(&self.runtimes).cloned());
        self.archives.extend(moved);
        Ok(libraries)
    }

    /// Returns the libraries to name now.
    pub(crate) fn add_toolkit_library(&mut self, library: Library) -> Vec<Library> {
        move_to_end(&mut self.toolkit_libraries, std::slice::from_ref(&library));
        [&[library], &self.runtimes[..]].concat()
    }
}

impl Archive {
    fn is_used_by(&mut self, users: &mut [Self]) -> Result<bool> {
        let defined = &self.get_symbols()?.defined;
        for user in users {
            if !user.get_symbols()?.undefined.is_disjoint(defined) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn get_symbols(&mut self) -> Result<&ArchiveSymbols> {
        let symbols = match self.symbols.take() {
            Some(symbols) => symbols,
            None => ArchiveSymbols::parse(&files::read_file(&self.path)?)
                .with_context(|| format!("cannot parse the archive {}", self.path.display()))?,
        };
        Ok(self.symbols.insert(symbols))
    }
}

fn move_to_end(list: &mut Vec<Library>, libraries: &[Library]) {
    list.retain(|listed| libraries.iter().all(|library| library.name != listed.name));
    list.extend_from_slice(libraries);
}
