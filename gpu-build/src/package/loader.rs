//! Predicts whether the dynamic loader finds a shared library without `LD_LIBRARY_PATH`.

use std::fs;
use std::path::Path;

use crate::util::{byte_search, os};

/// The libraries that `ldconfig` has indexed, as null-terminated paths.
const CACHE_PATH: &str = "/etc/ld.so.cache";

/// Whether the loader resolves `soname` to the file `library`, and not to another version's.
pub(super) fn finds_library(soname: &str, library: &Path) -> bool {
    let cache = fs::read(CACHE_PATH).unwrap_or_default();
    let suffix = format!("/{soname}\0");
    let paths = byte_search::find_all(&cache, &suffix).filter_map(|offset| {
        let directory = cache[..offset].rsplit(|&byte| byte == 0).next()?;
        os::real_path(Path::new(str::from_utf8(directory).ok()?).join(soname)).ok()
    });
    let mut paths = paths.peekable();
    let Ok(library) = os::real_path(library) else { return false };
    paths.peek().is_some() && paths.all(|path| path == library)
}
