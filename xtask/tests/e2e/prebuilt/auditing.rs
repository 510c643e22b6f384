//! Verifying a variant, and rejecting one that depends on the machine.

use std::path::Path;

use serde_json::Value;

use super::*;

/// Copies the outputs of the variant `source` into `destination`, with a valid record.
fn forge_variant(source: &Path, destination: &Path, edit: impl Fn(&mut Value)) -> Result<()> {
    let read_record = |variant: &Path| -> Result<Value> {
        Ok(serde_json::from_slice(&fs::read(variant.join("prebuilt.json"))?)?)
    };
    let mut record = read_record(destination)?;
    record["outputs"] = read_record(source)?["outputs"].clone();
    for name in ["library.a", "manifest.json"] {
        fs::write(destination.join(name), fs::read(source.join(name))?)?;
    }
    edit(&mut record);
    record.as_object_mut().unwrap().remove("checksum");
    record["checksum"] = blake3::hash(record.to_string().as_bytes()).to_hex()[..40].into();
    Ok(fs::write(destination.join("prebuilt.json"), record.to_string())?)
}

#[test]
fn verification_detects_forged_outputs() -> Result<()> {
    let package = create_prebuilt_package("prebuilt-audit", "compute_80")?;
    prepare_write(&package).env("GPU_BUILD_ARCHS", "compute_80 compute_90").expect_success()?;
    let variant = list_variants(&package)?.remove(0);
    let prepare_verify = || package.prepare_cargo("build").env("GPU_BUILD_PREBUILT", "verify");
    let build = prepare_verify().env("GPU_BUILD_CACHE", "off").expect_success()?;
    assert_contains(&build.stderr, "is byte-identical to the result of its sources");
    let cuda_12 = xtask::setup::CONDA_CUDA.get_directory().join("bin/nvcc");
    assert_contains(&prepare_verify().env("NVCC", cuda_12).expect_failure()?, "release 13.0");

    let cargo = prepare_write(&package).env("GPU_BUILD_ARCHS", "compute_80 compute_90");
    cargo.env("OFFSET", "1").expect_success()?;
    let other_variant = list_variants(&package)?.into_iter().find(|path| *path != variant).unwrap();
    forge_variant(&other_variant, &variant, |_| {})?;
    assert!(is_prebuilt(&package.prepare_cargo("build").expect_success()?)?);
    assert_contains(&prepare_verify().expect_failure()?, "differs from the result of its sources");
    let build = package.prepare_cargo("build").env("GPU_BUILD_PREBUILT", "off").expect_success()?;
    assert!(!is_prebuilt(&build)?);

    for (table, key, expected) in [
        ("outputs", "../../../build.rs", "is not an output of this build"),
        ("inputs", "./../outside.h", "leaves its directory"),
        (
            "inputs",
            "./a\ncargo::rustc-cfg=injected",
            "expected a UTF-8 path without control characters",
        ),
    ] {
        let original = fs::read(variant.join("prebuilt.json"))?;
        forge_variant(&other_variant, &variant, |record| record[table][key] = "0".into())?;
        let build = package.prepare_cargo("build").expect_success()?;
        assert_contains(&build.stderr, expected);
        assert!(!is_prebuilt(&build)?);
        assert!(!read_cargo_directives(&build)?.contains("\ncargo::rustc-cfg"));
        fs::write(variant.join("prebuilt.json"), original)?;
    }
    Ok(())
}

#[test]
fn machine_dependent_result_is_not_written() -> Result<()> {
    let package = create_prebuilt_package("prebuilt-rejected", "compute_80")?;
    for (name, value, expected) in [
        ("CXXFLAGS", "-march=native", "CXXFLAGS adds `-march=native`"),
        ("GPU_BUILD_FAST", "1", "GPU_BUILD_FAST would store slow kernels"),
        ("GPU_BUILD_SKIP", "1", "GPU_BUILD_WRITE_PREBUILT requires compiling the kernels"),
    ] {
        assert_contains(&prepare_write(&package).env(name, value).expect_failure()?, expected);
    }
    package.write_file("../prebuilt-rejected-outside/a.h", "")?;
    package.write_file("kernels/k.cu", "#include \"../../prebuilt-rejected-outside/a.h\"")?;
    let stderr = prepare_write(&package).expect_failure()?;
    assert_contains(&stderr, "a.h is outside the package and the include directories");
    assert!(!package.root.join("prebuilt").exists());
    Ok(())
}
