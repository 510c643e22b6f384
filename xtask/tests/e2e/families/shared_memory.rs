//! The static shared memory that is reported for each kernel.

use std::process::Command;

use xtask::tools;

use crate::support::*;

/// Dynamic shared memory gives every kernel of the source a shared memory section.
const SOURCE: &str = r#"
extern "C" __global__ void none(int* x) { *x = 1; }
extern "C" __global__ void fixed(int* x) { __shared__ int s[500]; s[*x] = 1; __syncthreads(); *x = s[1]; }
extern "C" __global__ void dynamic(int* x) { extern __shared__ int d[]; d[*x] = 1; __syncthreads(); *x = d[1]; }
"#;

#[test]
fn shared_bytes_exclude_the_memory_that_the_driver_reserves() -> Result<()> {
    let package = create_embed_package("shared-bytes", SOURCE, "")?;
    for rdc in [false, true] {
        let builder_calls = format!(r#".file("k.cu").arch("sm_80 sm_90 sm_100").rdc({rdc})"#);
        write_embed_build(&package, &builder_calls)?;
        let build = package.prepare_cargo("build").expect_success()?;
        let manifest = build.read_manifest()?;
        for (name, expected) in [("none", 0), ("fixed", 2000), ("dynamic", 0)] {
            let archs = manifest["modules"][0]["interface"]["kernels"][name]["archs"].as_array();
            let sizes: Vec<_> = archs.unwrap().iter().filter_map(|arch| arch[3].as_u64()).collect();
            assert_eq!(sizes, [expected; 3], "kernel: {name}, rdc: {rdc}");
        }

        let mut inspect = Command::new(env!("CARGO_BIN_EXE_xtask"));
        let listing = tools::capture_stdout(inspect.arg("inspect").arg(&build.executable))?;
        assert_eq!(listing.matches(", 2000 bytes shared").count(), 3, "{listing}");
        assert_eq!(listing.matches(", 0 bytes shared").count(), 6, "{listing}");
    }
    Ok(())
}
