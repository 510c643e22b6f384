//! Several builds in one crate that share one set of support types.

use xtask::tools;

use crate::mock_driver::{MockDriverBuild, build_with_mock_driver};
use crate::support::*;

const BUILD_STATEMENTS: &str = r#"
    Build::new().file("a.cu").arch("sm_80").embed("kernels");
    Build::new().files(["b.cu", "c.cu"]).arch("sm_80").rdc(true).embed("linked");
    Build::new().file("a.cu").arch("sm_90a").embed("hopper");"#;

const MAIN_SOURCE: &str = r#"
    #![deny(warnings)]
    mod first {
        gpu_build_macros::include_kernels!("kernels", runtime = cudarc);
    }
    mod nested {
        pub mod linked {
            gpu_build_macros::include_kernels!("linked", runtime = cudarc, support = crate::first);
        }
    }
    mod hopper {
        gpu_build_macros::include_kernels!("hopper", runtime = cudarc, support = super::first);
    }
    use nested::linked;

    fn main() -> Result<(), first::typed::Error> {
        let modules: Vec<&first::Module> = first::MODULES.iter().chain(linked::MODULES).collect();
        assert_eq!(modules.iter().map(|module| module.name()).collect::<Vec<_>>(), ["a", "b", "c"]);
        assert!(linked::find_module("c").is_some() && linked::find_module("a").is_none());

        let context = cudarc::driver::CudaContext::new(0)?;
        let stream = context.default_stream();
        let config = cudarc::driver::LaunchConfig::for_num_elems(1);
        let (a, b, _c) = (first::a::load(&context)?, linked::b::load(&context)?, linked::c::load(&context)?);
        unsafe {
            a.fill_a(&stream, config, first::typed::Null)?;
            b.fill_b(&stream, config, first::typed::Null)?;
        }
        assert!(matches!(hopper::a::load(&context), Err(first::typed::Error::NotBuilt { .. })));
        Ok(())
    }"#;

#[test]
fn builds_share_error_and_support_types() -> Result<()> {
    let package = Package::new("shared-support")?;
    package.add_cudarc()?;
    for name in ["a", "b", "c"] {
        package.write_file(&format!("{name}.cu"), format_kernel_source(&format!("fill_{name}")))?;
    }
    package.write_build_script(BUILD_STATEMENTS)?;
    package.write_file("src/main.rs", MAIN_SOURCE)?;
    let MockDriverBuild { mut command, .. } = build_with_mock_driver(&package)?;
    command.envs([("SIZES_fill_a", "8"), ("SIZES_fill_b", "8"), ("LOG_LIFETIMES", "1")]);
    let log = tools::capture_stdout(&mut command)?;
    assert_contains_once(&log, "launch fill_a ");
    assert_contains_once(&log, "launch fill_b ");
    // The modules of the `rdc` build share an image, although the first build has none.
    assert_eq!(log.lines().filter(|line| line.starts_with("load ")).count(), 2, "{log}");
    Ok(())
}
