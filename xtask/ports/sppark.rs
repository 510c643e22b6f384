//! A build script for the CUDA configuration of the crate `sppark`.

use std::path::Path;

use gpu_build::{Build, Kind};

fn main() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("sppark");
    // The only source is C++ that calls the CUDA runtime, so `kind` selects the toolkit.
    Build::new()
        .kind(Kind::Cuda)
        .include(&root)
        .file(root.join("util/all_gpus.cpp"))
        .compile("sppark_cuda");

    println!("cargo::rustc-cfg=feature=\"cuda\"");
    println!("cargo::metadata=ROOT={}", root.display());
    println!("cargo::metadata=TARGET=cuda");
}
