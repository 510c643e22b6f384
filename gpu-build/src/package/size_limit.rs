//! Rejects images that are too large to link, with a clearer error than the linker's.

use std::path::Path;

use anyhow::{Result, ensure};

/// Code addresses a program's data with offsets of at most 2 GiB, and other data needs space too.
const MAX_ARCHIVE_MEBIBYTES: u64 = 1792;

pub(crate) fn check_archive_size(archive: &Path) -> Result<()> {
    let mebibytes = archive.metadata()?.len() >> 20;
    ensure!(
        mebibytes <= MAX_ARCHIVE_MEBIBYTES,
        "the kernels take {mebibytes} MiB, but a program can contain at most \
         {MAX_ARCHIVE_MEBIBYTES} MiB; list fewer archs in GPU_BUILD_ARCHS, compress the images, or \
         load the files of `emit` at run time"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::{env, fs, process};

    use super::*;

    #[test]
    fn an_archive_above_the_limit_is_rejected() {
        let path = env::temp_dir().join(format!("gpu-build-size-limit-{}", process::id()));
        let sparse_file = fs::File::create(&path).unwrap();
        let [at_limit, above_limit] = [1792, 1793].map(|mebibytes| {
            sparse_file.set_len(mebibytes << 20).unwrap();
            check_archive_size(&path)
        });
        fs::remove_file(path).unwrap();
        assert!(at_limit.is_ok());
        let message = above_limit.unwrap_err().to_string();
        assert!(message.starts_with("the kernels take 1793 MiB, but"), "{message}");
    }
}
