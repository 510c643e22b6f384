//! Builds rocPRIM's device algorithms, a large HIP code base that consists of templates.

use std::thread;

use anyhow::{Result, anyhow};

use super::hip;
use crate::scratch::Package;
use crate::setup::HipToolchain;
use crate::tools;

const ARCHS: [&str; 2] = ["gfx942", "gfx1100"];

/// Instantiates the algorithms.
const SOURCE: &str = r#"
#include <hip/hip_runtime.h>
#include <rocprim/rocprim.hpp>

extern "C" int run_algorithms(void* storage, size_t size, unsigned* keys, float* values, bool* flags, unsigned count) {
    return rocprim::radix_sort_pairs(storage, size, keys, keys + count, values, values + count, count)
        + rocprim::merge_sort(storage, size, values, values + count, count)
        + rocprim::inclusive_scan(storage, size, values, values + count, count, rocprim::plus<float>())
        + rocprim::reduce(storage, size, values, values + count, count, rocprim::maximum<float>())
        + rocprim::select(storage, size, values, flags, values + count, keys, count)
        + rocprim::run_length_encode(storage, size, keys, count, keys + count, keys + 2 * count, keys + 3 * count)
        + rocprim::histogram_even(storage, size, values, count, keys, 257, 0.0f, 1.0f);
}
"#;

/// Fails if the library does not link, or if its machine code differs from clang's.
pub(super) fn verify_algorithms() -> Result<()> {
    let toolchain = HipToolchain::CURRENT;
    let package = Package::new("verify-rocprim")?;
    package.write_file("algorithms.hip", SOURCE)?;
    package.write_build_script(&format!(
        r#"Build::new().file("algorithms.hip").archs({ARCHS:?}).compile("kernels");"#
    ))?;
    package.write_main(
        r#"unsafe extern "C" { fn run_algorithms(); } std::hint::black_box(run_algorithms as *const ());"#,
    )?;

    let mut clang = hip::create_reference_command(&package, &toolchain, &ARCHS);
    clang.args(["-c", "algorithms.hip"]);
    let build = thread::scope(|scope| {
        let clang_thread = scope.spawn(|| tools::run_command(&mut clang));
        let build = hip::prepare_cargo(&package, "build", &toolchain).expect_success();
        clang_thread.join().map_err(|_| anyhow!("the clang thread panicked"))?.and(build)
    })?;
    let reference = package.root.join("algorithms.o");
    let byte_count = hip::ensure_same_code(&build.executable, &reference, &ARCHS)?;
    println!("machine code: equal to clang's, {byte_count} bytes for {}", ARCHS.join(" and "));
    Ok(())
}
