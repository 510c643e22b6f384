//! The arguments of gcc and clang.

use super::row;
use crate::args::ArgClass;
use crate::args::Effect::*;
use crate::args::GraphOption::*;
use crate::args::Restriction::*;
use crate::args::Setting::*;
use crate::args::ValueKind::*;
use crate::args::spec::{ArgSpec, Syntax};

#[rustfmt::skip]
pub(in crate::args) static GCC: &[ArgSpec] = &[
    // The driver.
    row!(File, Flag, ["-c"], [ChangesGraph(Redundant)]),
    row!(File, JoinedOrSeparate, ["-x"], [ChangesGraph(Language)]),
    row!(File, JoinedOrSeparate, ["-o"], [IsRestricted(NamesOutputPath)]),
    // These options of MSVC are not `-o` with a value.
    row!(Unknown, Joined, ["-openmp", "-options:"], []),
    row!(Unknown, EqualsOrSeparate, ["--output", "-working-directory"], [IsRestricted(NamesOutputPath)]),
    row!(Unknown, Flag, ["-E"], [PreprocessesOnly, IsRestricted(SelectsOutput)]),
    row!(Unknown, Flag,
        ["-S", "-M", "-MM", "-r", "-fsyntax-only", "-emit-llvm", "-emit-ast", "--analyze",
         "--precompile", "--emit-static-lib", "--hip-link", "--offload-link",
         "-fhip-emit-relocatable", "--no-gpu-bundle-output"], [IsRestricted(SelectsOutput)]),
    row!(Unknown, Flag, ["-###", "--version", "-dumpmachine", "-dumpversion"],
        [IsRestricted(PrintsInformation)]),
    row!(Unknown, Joined, ["--help", "-print-", "--print-", "-ccc-print-"],
        [IsRestricted(PrintsInformation)]),
    row!(Unknown, JoinedOrSeparate, ["-target"], []),
    row!(Unknown, JoinedOrSeparate, ["@"], [HasPathValue(ResponseFile), DisablesPch]),
    row!(Unknown, EqualsOrSeparate, ["--config"], [HasPathValue(ResponseFile)]),
    row!(Unknown, JoinedOrSeparate, ["-B"], [HasPathValue(InputDirectory)]),
    row!(Unknown, EqualsOrSeparate, ["--prefix"], [HasPathValue(InputDirectory)]),
    row!(Unknown, OptionalEquals, ["-save-temps", "--save-temps"], [ChangesGraph(KeepIntermediates)]),
    row!(Unknown, OptionalEquals, ["-v", "--verbose"], [ChangesGraph(Redundant)]),
    row!(HostOnly, Flag, ["-pipe"], []),

    // Arguments for other tools.
    row!(Preprocessor, JoinedOrSeparate, ["-Xpreprocessor"], [Forwards]),
    row!(Preprocessor, Joined, ["-Wp,"], [RecordsLines]),
    row!(Unknown, JoinedOrSeparate, ["-Xclangas", "-Xclang"], [Forwards]),
    row!(Unknown, JoinedOrSeparate, ["-Xarch_host"], [Forwards, ForwardsToHost]),
    row!(Unknown, AnySuffix, ["-Xarch_", "-Xoffload-", "-Xanalyzer"], [Forwards]),
    row!(DeviceOnly, JoinedOrSeparate, ["-Xarch_device"], [Forwards, ForwardsToDevice]),
    row!(DeviceOnly, JoinedOrSeparate, ["-Xcuda-ptxas"], [Forwards, ForwardsToPtxas]),
    row!(DeviceOnly, JoinedOrSeparate, ["-Xcuda-fatbinary"], [Forwards]),
    row!(HostOnly, JoinedOrSeparate, ["-Xassembler", "-Xlinker"], [Forwards]),
    row!(HostOnly, JoinedOrSeparate, ["-mllvm", "--param"], []),

    // The preprocessor.
    row!(Preprocessor, JoinedOrSeparate, ["-D"], [EquivalentTo(Define)]),
    row!(Preprocessor, JoinedOrSeparate,
        ["-U", "-I", "-iquote", "-idirafter", "-isysroot", "--sysroot"], []),
    row!(Preprocessor, JoinedOrSeparate, ["-isystem"], [HasMsvcSpelling("-I")]),
    row!(Preprocessor, JoinedOrSeparate, ["-include"], [ForcesInclude, DisablesPch]),
    row!(Preprocessor, JoinedOrSeparate, ["-imacros"], [DisablesPch]),
    row!(Preprocessor, Joined,
        ["-nostdinc", "-stdlib=", "--gcc-toolchain=", "--gcc-install-dir="], []),
    row!(Preprocessor, Flag, ["-pthread"], []),
    row!(Unknown, Joined, ["--include", "-fmodule", "-fprebuilt-module"], [DisablesPch]),

    // The language.
    row!(Standard, Joined, ["-std="], [EquivalentTo(Standard), IgnoredForGpuSources, HasMsvcSpelling("-std:")]),
    row!(Standard, Joined, ["--std="], [EquivalentTo(Standard)]),
    row!(CppOnly, Flag,
        ["-frtti", "-fno-rtti", "-fpermissive", "-fno-threadsafe-statics", "-fconcepts"], []),

    // The ABI.
    row!(CpuTarget, Joined, ["-m"], []),
    row!(Layout, Flag, ["-fsigned-char", "-fno-unsigned-char"], [MakesCharSigned]),
    row!(Layout, Flag, ["-funsigned-char", "-fno-signed-char"], [MakesCharUnsigned]),
    row!(Layout, Flag,
        ["-fshort-enums", "-fshort-wchar", "-funsigned-bitfields", "-mms-bitfields", "-m32",
         "-mx32"], []),
    row!(Layout, Joined, ["-fpack-struct", "-mlong-double-", "-fsso-struct="], []),

    // Offloading.
    row!(Unknown, EqualsOrSeparate, ["--offload-arch", "--cuda-gpu-arch"],
        [ChangesGraph(OffloadArch)]),
    row!(Unknown, OptionalEquals, ["-fgpu-rdc", "-fcuda-rdc"], [ChangesGraph(Rdc)]),
    row!(Unknown, Flag, ["-fno-gpu-rdc", "-fno-cuda-rdc"], [ChangesGraph(NoRdc)]),
    row!(Unknown, Joined,
        ["--no-offload-arch=", "--no-cuda-gpu-arch=", "--cuda-include-ptx=",
         "--no-cuda-include-ptx="], [IsRestricted(EditsArchList)]),
    row!(Unknown, Flag, ["--offload-device-only", "--cuda-device-only"], [IsRestricted(OmitsHostSide)]),
    row!(Unknown, Flag, ["--offload-host-only", "--cuda-host-only"], [IsRestricted(OmitsDeviceSide)]),
    row!(Unknown, Joined, ["-fgpu-default-stream="], [EquivalentTo(DefaultStream)]),
    row!(DeviceOnly, Joined,
        ["-mcode-object-version", "-mprintf-kind", "-mamdgpu-", "-mno-amdgpu-", "-mcumode",
         "-mno-cumode", "-mxnack", "-mno-xnack", "-msram-ecc", "-mno-sram-ecc", "-mtgsplit",
         "-mno-tgsplit", "-munsafe-fp-atomics", "-mno-unsafe-fp-atomics", "-mwavefrontsize",
         "-mno-wavefrontsize"], []),

    // Optimization.
    row!(HostOnly, Joined, ["-O", "-ffp-", "-mtune="], []),
    row!(HostOnly, Joined, ["-O0"], [DisablesPch]),
    row!(HostOnly, Joined, ["-flto", "-fwhole-program-vtables"], [EnablesLto]),
    row!(HostOnly, Joined, ["-fno-lto", "-ffat-lto-objects", "-fembed-bitcode"], []),
    row!(HostOnly, Joined,
        ["-fipa-", "-fno-ipa-", "-fgraphite", "-floop-", "-ftree-loop-", "-fdevirtualize",
         "-fvect-cost-model", "-fsimd-cost-model", "-fsched-", "-fschedule-insns", "-fgcse",
         "-fvar-tracking", "-fno-var-tracking", "-flive-range-shrinkage", "-fira-",
         "-fuse-linker-plugin", "-fno-gnu-unique", "-fno-lifetime-dse", "-flifetime-dse"], [GccOnly]),
    row!(HostOnly, Flag, ["-ffast-math"], [EquivalentTo(FastMath)]),
    row!(HostOnly, Flag,
        ["-fno-math-errno", "-funsafe-math-optimizations", "-ffinite-math-only",
         "-fassociative-math", "-freciprocal-math", "-fno-signed-zeros", "-fno-trapping-math",
         "-fapprox-func", "-funroll-loops", "-ftree-vectorize", "-fno-vectorize",
         "-fno-slp-vectorize"], []),

    // Code generation and hardening.
    row!(HostOnly, Flag,
        ["-fPIC", "-fpic", "-fPIE", "-fpie", "-fno-PIC", "-fno-pic", "-fno-plt",
         "-ffunction-sections", "-fdata-sections", "-fomit-frame-pointer",
         "-fno-omit-frame-pointer", "-momit-leaf-frame-pointer", "-mno-omit-leaf-frame-pointer",
         "-mred-zone", "-mno-red-zone", "-fasynchronous-unwind-tables", "-funwind-tables",
         "-fno-semantic-interposition"], []),
    row!(HostOnly, Joined,
        ["-fvisibility", "-mcmodel=", "-mtls-", "-ftls-model", "-fstack-", "-fno-stack-",
         "-fcf-protection", "-mbranch-protection", "-mguard", "-fzero-call-used-regs",
         "-mindirect-branch", "-mfunction-return", "-mharden-sls", "-mretpoline"], []),

    // Debug information.
    row!(HostOnly, Joined, ["-g"], [DisablesPch, RecordsLines]),
    row!(HostOnly, Joined, ["-g0", "-gno-"], [DisablesPch]),
    row!(HostOnly, Joined, ["-gsplit-dwarf"], [DisablesPch, RecordsLines, UsesAuxiliaryFiles]),
    row!(HostOnly, Joined,
        ["-ffile-prefix-map=", "-fdebug-prefix-map=", "-fmacro-prefix-map=",
         "-frecord-gcc-switches", "-fverbose-asm"], []),

    // Instrumentation.
    row!(HostOnly, Flag, ["-pg"], []),
    row!(HostOnly, Joined, ["-fsanitize", "-fno-sanitize", "-fcoverage-", "-finstrument-"], []),
    row!(HostOnly, Joined, ["-fsanitize=", "-fprofile-"], [RecordsLines]),
    row!(HostOnly, Flag, ["--coverage"], [RecordsLines, UsesAuxiliaryFiles]),
    row!(HostOnly, Joined, ["-fprofile-arcs", "-fprofile-generate"], [RecordsLines, UsesAuxiliaryFiles]),
    row!(HostOnly, Joined, ["-ftest-coverage"], [UsesAuxiliaryFiles]),
    row!(HostOnly, OptionalEquals, ["-fprofile-use"],
        [RecordsLines, ReadsProfile, HasPathValue(InputDirectory)]),
    row!(HostOnly, OptionalEquals, ["-fprofile-instr-use"], [RecordsLines, HasPathValue(InputDirectory)]),
    // The spellings of `clang -cc1`.
    row!(Unknown, Joined, ["-coverage-", "-split-dwarf-"], [UsesAuxiliaryFiles]),

    // Diagnostics and reports.
    row!(HostOnly, Flag, ["-w"], []),
    row!(HostOnly, Joined, ["-W"], [RecordsLines]),
    row!(HostOnly, Flag, ["-Werror"], [RecordsLines, HasMsvcSpelling("-WX")]),
    row!(HostOnly, Joined, ["-Wno-", "-fdiagnostics-"], []),
    // gcc warns about each line marker in the host code that nvcc generates.
    row!(HostOnly, Flag, ["-pedantic", "-pedantic-errors", "-Wpedantic", "-Werror=pedantic"],
        [RecordsLines, IgnoredForGpuSources]),
    row!(HostOnly, Joined, ["-fopt-info", "-fdump-"], [HasPathValue(OutputFile)]),
    row!(Unknown, Joined,
        ["-foptimization-record-file", "-ftime-trace", "-fproc-stat-report", "-MJ", "-time"],
        [HasPathValue(OutputFile)]),

    // Linking.
    row!(HostOnly, Flag, ["-static", "-shared"], []),
    row!(HostOnly, JoinedOrSeparate, ["-L"], [HasPathValue(LibraryDirectory)]),
    row!(HostOnly, JoinedOrSeparate, ["-l"], [HasPathValue(Library)]),
];
