//! Editable copies of candle's module sources, and the builds that compile them.

use std::fs;
use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::context::BenchContext;
use super::ninja::{NinjaBuild, NinjaSpec};
use super::workloads::{self, FOUR_ARCHS};
use crate::candle;
use crate::sccache::Server;
use crate::scratch::Package;

/// A copy of the sources. gpu-build and its peer have one each, so that an edit affects only one.
pub(super) struct ModuleSources {
    pub(super) directory: PathBuf,
}

/// A ninja build whose outputs are all in the cache of its sccache server.
pub(super) struct WarmSccacheBuild {
    pub(super) ninja: NinjaBuild,
    server: Server,
    initial_miss_count: u64,
}

impl ModuleSources {
    /// Copies the files in `src` of `candle-kernels` to the directory `name` of `package`.
    pub(super) fn new(package: &Package, name: &str) -> Result<Self> {
        for entry in fs::read_dir(candle::fetch_crate("candle-kernels")?.join("src"))? {
            let entry = entry?;
            if entry.path().is_file() {
                let relative_path = format!("{name}/{}", entry.file_name().display());
                package.write_file(&relative_path, fs::read(entry.path())?)?;
            }
        }
        Ok(Self { directory: package.root.join(name) })
    }

    /// Returns the build script statement that embeds the modules for `archs`.
    pub(super) fn format_embed_statement(&self, archs: &[&str]) -> String {
        let build_expression = candle::format_build_expression(&self.get_paths(), archs);
        format!(r#"{build_expression}.embed("kernels");"#)
    }

    /// Creates a ninja build that compiles one fatbin per source.
    pub(super) fn create_ninja_build(
        &self,
        context: &BenchContext<'_>,
        archs: &[&str],
    ) -> Result<NinjaBuild> {
        let spec = NinjaSpec {
            sources: &self.get_paths(),
            compile_command: &format!(r#""$NVCC" -t{} -fatbin"#, context.core_count),
            flag_sets: &[workloads::get_nvcc_flags(archs).join(" ")],
            ..NinjaSpec::default()
        };
        NinjaBuild::new(context, "bench-ninja", &spec)
    }

    /// Inserts a comment line at the start of the header that the sources share.
    pub(super) fn add_header_comment(&self) -> Result<()> {
        let header = self.directory.join("cuda_utils.cuh");
        let code = fs::read_to_string(&header)?;
        fs::write(header, format!("// A\n{code}"))?;
        Ok(())
    }

    /// Appends a kernel with a unique name that starts with `added_` to a small source.
    pub(super) fn add_kernel(&self) -> Result<()> {
        let source = self.directory.join("fill.cu");
        let code = fs::read_to_string(&source)?;
        let kernel =
            format!(r#"extern "C" __global__ void added_{}(int* out) {{ *out = 1; }}"#, code.len());
        fs::write(source, format!("{code}\n{kernel}\n"))?;
        Ok(())
    }

    fn get_paths(&self) -> [PathBuf; candle::MODULE_SOURCES.len()] {
        candle::MODULE_SOURCES.map(|name| self.directory.join(format!("{name}.cu")))
    }
}

impl WarmSccacheBuild {
    /// Starts a server, and fills its cache by building `sources` for [`FOUR_ARCHS`].
    pub(super) fn new(context: &BenchContext<'_>, sources: &ModuleSources) -> Result<Self> {
        let server = Server::new("bench-sccache", None)?;
        let mut env_vars = server.env_vars.clone();
        env_vars.push(("SCCACHE", server.executable.clone().into()));
        let candle_flags = candle::NVCC_FLAGS.join(" ");
        let spec = NinjaSpec {
            sources: &sources.get_paths(),
            compile_command: r#""$SCCACHE" "$NVCC" -cubin"#,
            // sccache fails if one nvcc command has several archs.
            flag_sets: &FOUR_ARCHS.map(|arch| format!("-arch={arch} {candle_flags}")),
            link_command: None,
            env_vars: &env_vars,
        };
        let mut ninja = NinjaBuild::new(context, "bench-ninja-sccache", &spec)?;

        ninja.time_clean_build()?;
        let initial_miss_count = server.read_counter("cache_misses")?;
        ensure!(initial_miss_count > 0, "the first build through sccache had no cache miss");
        Ok(Self { ninja, server, initial_miss_count })
    }

    /// Fails if any build after [`Self::new`] had a cache miss.
    pub(super) fn ensure_no_cache_miss(&self) -> Result<()> {
        let miss_count = self.server.read_counter("cache_misses")?;
        ensure!(
            miss_count == self.initial_miss_count,
            "sccache's miss count changed from {} to {miss_count} in warm builds",
            self.initial_miss_count
        );
        Ok(())
    }
}
