//! The toolchains of the snapshot tests, as the discover stage would describe them.

use std::path::{Path, PathBuf};

use super::mock_machine::MockMachine;
use crate::cache::Relocations;
use crate::configure::Package;
use crate::discover::{HipClang, Installation, Nvcc, OpenMpClang, Toolchains};
use crate::target::Kind;
use crate::target::arch::Arch;
use crate::util::digest::Digest;
use crate::util::os;

/// Replaces the real path of the CUDA toolkit.
pub(super) const CUDA_ROOT: &str = "/opt/cuda";

/// Debian's paths, which need no replacement.
const LLVM_19_LIBRARY_DIR: &str = "/usr/lib/llvm-19/lib";
const AMD_DEVICE_LIBRARY_DIR: &str = "/usr/lib/x86_64-linux-gnu/amdgcn/bitcode";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Toolchain {
    /// CUDA 13.0, from NVIDIA's wheels.
    Nvcc13,
    /// CUDA 12.9, from conda-forge.
    Nvcc12,
    HipClang19,
    /// With CUDA 13.0.
    OpenMpClang19,
    /// With CUDA 13.0.
    CudaClang22,
}

impl Toolchain {
    pub(super) fn create_toolchains<'a>(
        self,
        machine: MockMachine<'a>,
        archs: Vec<Vec<Arch>>,
        package: &Package,
    ) -> Toolchains<'a> {
        let kind = self.get_kind();
        Toolchains {
            machine: Box::new(machine),
            environment_digest: Digest::from_bytes(""),
            relocations: Relocations::new(&package.out_dir),
            nvcc: (kind == Kind::Cuda).then(|| self.create_nvcc()),
            hip: (kind == Kind::Hip).then(create_hip_clang),
            openmp: (kind == Kind::OpenMp).then(|| self.create_openmp_clang()),
            archs,
            installations: vec![self.create_installation(package)],
        }
    }

    /// Needed only for recording.
    pub(super) fn find_real_cuda_root(self) -> String {
        let directory = match self {
            Self::Nvcc12 => "cuda-12.9",
            _ => "cuda-13.0/nvidia/cu13",
        };
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../.toolchains").join(directory);
        os::real_path(path).expect("`cargo xtask test` installs this toolkit").display().to_string()
    }

    fn get_kind(self) -> Kind {
        match self {
            Self::Nvcc13 | Self::Nvcc12 | Self::CudaClang22 => Kind::Cuda,
            Self::HipClang19 => Kind::Hip,
            Self::OpenMpClang19 => Kind::OpenMp,
        }
    }

    fn create_nvcc(self) -> Nvcc {
        Nvcc {
            program: Path::new(CUDA_ROOT).join("bin/nvcc"),
            clang: (self == Self::CudaClang22).then(|| "/usr/bin/clang++-22".into()),
            flag_variables: Vec::new(),
            host_compiler: Some("/usr/bin/c++".into()),
            msvc_variables: None,
            supported_archs: Vec::new(),
        }
    }

    fn create_openmp_clang(self) -> OpenMpClang {
        OpenMpClang {
            program: "/usr/bin/clang-19".into(),
            runtime_dir: LLVM_19_LIBRARY_DIR.into(),
            nvcc: Some(self.create_nvcc()),
            device_library_dir: None,
            link_tools: vec!["/usr/lib/llvm-19/bin/clang-linker-wrapper".into()],
        }
    }

    fn create_installation(self, package: &Package) -> Installation {
        let kind = self.get_kind();
        let root = Path::new(if kind == Kind::Cuda { CUDA_ROOT } else { "/usr" });
        let library_dir = match kind {
            Kind::OpenMp => PathBuf::from(LLVM_19_LIBRARY_DIR),
            Kind::Cuda | Kind::Hip => root.join("lib"),
        };
        Installation {
            kind,
            // The bind stage does not read it.
            version: (0, 0),
            include_dirs: vec![root.join("include")],
            library_dirs: vec![library_dir],
            package: package.clone(),
        }
    }
}

fn create_hip_clang() -> HipClang {
    HipClang {
        program: "/usr/bin/clang++-19".into(),
        rocm_root: "/usr".into(),
        include_dir: "/usr/include".into(),
        device_library_dir: AMD_DEVICE_LIBRARY_DIR.into(),
        code_object_version: Some(4),
        supported_archs: Vec::new(),
    }
}
