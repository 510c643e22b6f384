//! The arguments of nvcc. They have no class: nvcc's dry run shows which pass gets which.
//!
//! Every option in `nvcc --help` has a row. A row without effects records that the option changes
//! only the commands of the dry run, which gpu-build replays.

use super::row;
use crate::args::ArgClass;
use crate::args::Effect::*;
use crate::args::GraphOption::*;
use crate::args::Restriction::*;
use crate::args::Setting::*;
use crate::args::ValueKind::*;
use crate::args::spec::{ArgSpec, Syntax};

#[rustfmt::skip]
pub(in crate::args) static NVCC: &[ArgSpec] = &[
    // The compilation phase.
    row!(Flag, ["-c", "--compile"], [ChangesGraph(Redundant)]),
    row!(Flag,
        ["-cuda", "--cuda", "-cubin", "--cubin", "-fatbin", "--fatbin", "-ptx", "--ptx",
         "-optix-ir", "--optix-ir", "-ltoir", "--ltoir", "-E", "--preprocess",
         "-M", "--generate-dependencies", "-MM", "--generate-nonsystem-dependencies",
         "-dlink", "--device-link", "-link", "--link", "-lib", "--lib", "-run", "--run",
         "-r", "--relocatable-link", "--host-relocatable-link", "-clean", "--clean-targets",
         "-astoolspatch", "--compile-as-tools-patch", "-aug-hls", "--augment-host-linker-script",
         "-fdevice-syntax-only", "--fdevice-syntax-only", "-tile-only", "--tile-only",
         "-tilebc", "--tilebc", "-tilecubin", "--tilecubin", "-tilefatbin", "--tilefatbin"],
        [IsRestricted(SelectsOutput)]),
    row!(EqualsOrSeparate, ["-hls", "--host-linker-script", "-run-args", "--run-args"],
        [IsRestricted(SelectsOutput)]),
    row!(Flag,
        ["-h", "--help", "-V", "--version", "-dryrun", "--dryrun", "-code-ls", "--list-gpu-code",
         "-arch-ls", "--list-gpu-arch"], [IsRestricted(PrintsInformation)]),

    // Files.
    row!(EqualsOrSeparate, ["-x", "--x"], [ChangesGraph(Language)]),
    row!(EqualsOrSeparate, ["-optf", "--options-file"], [HasPathValue(ResponseFile)]),
    row!(EqualsOrSeparate,
        ["-o", "--output-file", "-odir", "--output-directory", "-keep-dir", "--keep-dir"],
        [IsRestricted(NamesOutputPath)]),
    row!(Flag, ["-objtemp", "--objdir-as-tempdir"], [IsRestricted(NamesOutputPath)]),
    row!(OptionalEquals, ["-keep", "--keep", "-save-temps", "--save-temps"],
        [ChangesGraph(KeepIntermediates)]),

    // Reports. A dry run has no step that writes the timings, but has one for the dependencies.
    row!(EqualsOrSeparate, ["-time", "--time", "-fdevice-time-trace", "--fdevice-time-trace"],
        [HasPathValue(OutputFile), RequiresDriver]),
    row!(EqualsOrSeparate, ["-MF", "--dependency-output"], [HasPathValue(OutputFile)]),
    row!(Flag,
        ["-MD", "--generate-dependencies-with-compile", "-MP", "--generate-dependency-targets",
         "-MMD", "--generate-nonsystem-dependencies-with-compile"], []),
    row!(EqualsOrSeparate,
        ["-MT", "--dependency-target-name", "-idp", "--input-drive-prefix",
         "-ddp", "--dependency-drive-prefix", "-dp", "--drive-prefix",
         "-fdevice-time-trace-granularity", "--fdevice-time-trace-granularity"], []),

    // The driver.
    row!(OptionalEquals, ["-v", "--verbose", "-v2", "--verbose2"], [ChangesGraph(Redundant)]),
    row!(Flag, ["-jobserver", "--jobserver"], [ChangesGraph(Redundant)]),
    row!(EqualsOrSeparate, ["-t", "--threads"], [ChangesGraph(Threads)]),
    row!(JoinedNumber, ["-t"], [ChangesGraph(Threads)]),
    row!(EqualsOrSeparate, ["-ccbin", "--compiler-bindir"], [EquivalentTo(HostCompiler)]),
    row!(EqualsOrSeparate, ["-ldir", "--libdevice-directory"], [HasPathValue(InputDirectory)]),
    row!(EqualsOrSeparate, ["-target-dir", "--target-directory", "-qpp-config", "--qpp-config"], []),
    row!(Flag,
        ["-allow-unsupported-compiler", "--allow-unsupported-compiler",
         "-use-local-env", "--use-local-env", "-force-cl-env-setup", "--force-cl-env-setup",
         "-noprof", "--dont-use-profile", "-forward-unknown-opts", "--forward-unknown-opts",
         "-forward-unknown-to-host-compiler", "--forward-unknown-to-host-compiler",
         "-forward-unknown-to-host-linker", "--forward-unknown-to-host-linker"], []),

    // Arguments for other tools. `nvcc --help` does not list all of these.
    row!(AnySuffix, ["-X"], [Forwards]),
    row!(AnyPrefix, ["-options"], [Forwards]),
    row!(EqualsOrSeparate, ["-Xcompiler", "--compiler-options"], [Forwards, ForwardsToHost]),

    // Archs.
    row!(EqualsOrSeparate, ["-gencode", "--generate-code"], [ChangesGraph(GenerateCode)]),
    row!(EqualsOrSeparate, ["-arch", "--gpu-architecture"], [ChangesGraph(VirtualArch)]),
    row!(EqualsOrSeparate, ["-code", "--gpu-code"], [ChangesGraph(CodeArchs)]),

    // Separate compilation.
    row!(EqualsOrSeparate, ["-rdc", "--relocatable-device-code"], [ChangesGraph(RdcValue)]),
    row!(OptionalEquals, ["-dc", "--device-c"], [ChangesGraph(Rdc)]),
    row!(Flag, ["-dw", "--device-w"], [ChangesGraph(NoRdc)]),
    row!(OptionalEquals, ["-dlto", "--dlink-time-opt", "-lto", "--lto"], [ChangesGraph(DeviceLto)]),
    row!(Flag, ["-gen-opt-lto", "--gen-opt-lto"], []),
    row!(Flag,
        ["-ewp", "--extensible-whole-program", "-nodlink", "--no-device-link",
         "-reloc-ptx", "--relocatable-ptx", "-prune", "--prune"], [IsRestricted(ChangesDeviceLink)]),
    row!(JoinedOrSeparate, ["-L"], [HasPathValue(LibraryDirectory)]),
    row!(EqualsOrSeparate, ["--library-path"], [HasPathValue(LibraryDirectory)]),
    row!(JoinedOrSeparate, ["-l"], [HasPathValue(Library)]),
    row!(EqualsOrSeparate, ["--library"], [HasPathValue(Library)]),

    // The host link, which is cargo's. As under `nvcc -c`, these have no effect.
    row!(EqualsOrSeparate,
        ["-cudart", "--cudart", "-cudadevrt", "--cudadevrt", "-arbin", "--archiver-binary"], []),
    row!(Flag, ["-shared", "--shared"], []),

    // The preprocessor.
    row!(JoinedOrSeparate, ["-D"], [EquivalentTo(Define)]),
    row!(JoinedOrSeparate, ["-U", "-I"], []),
    row!(EqualsOrSeparate,
        ["--define-macro", "--undefine-macro", "--include-path", "-isystem", "--system-include",
         "-include", "--pre-include"], []),

    // The language.
    row!(EqualsOrSeparate, ["-std", "--std"], [EquivalentTo(Standard)]),
    row!(EqualsOrSeparate, ["-default-stream", "--default-stream"], [EquivalentTo(DefaultStream)]),
    row!(Flag, ["-enable-tile", "--enable-tile"], [IsRestricted(AddsTileImage), RequiresDriver]),
    row!(Flag,
        ["-simt-only", "--simt-only", "-noeh", "--no-exceptions", "-utf-8", "--utf-8",
         "-nohdinitlist", "--no-host-device-initializer-list",
         "-nohdmoveforward", "--no-host-device-move-forward",
         "-expt-relaxed-constexpr", "--expt-relaxed-constexpr",
         "-extended-lambda", "--extended-lambda", "-expt-extended-lambda", "--expt-extended-lambda",
         "-restrict", "--restrict"], []),
    row!(EqualsOrSeparate,
        ["-tile-preview", "--tile-preview", "-stdlib", "--stdlib",
         "-ftemplate-depth", "--ftemplate-depth",
         "-static-global-template-stub", "--static-global-template-stub",
         "-device-entity-has-hidden-visibility", "--device-entity-has-hidden-visibility"], []),

    // Host code.
    row!(JoinedOrSeparate, ["-O"], []),
    row!(EqualsOrSeparate, ["--optimize", "-m", "--machine"], []),
    row!(Flag, ["-g", "--debug", "-pg", "--profile", "-m64", "--m64", "--no-align-double"], []),

    // Device code.
    row!(EqualsOrSeparate, ["-maxrregcount", "--maxrregcount"], [EquivalentTo(MaxRegisters)]),
    row!(Flag, ["-use_fast_math", "--use_fast_math"], [EquivalentTo(FastMath)]),
    row!(Flag, ["-lineinfo", "--generate-line-info"], [EquivalentTo(LineInfo)]),
    row!(Flag, ["-G", "--device-debug"], [EquivalentTo(DeviceDebug)]),
    row!(EqualsOrSeparate,
        ["-ftz", "--ftz", "-prec-div", "--prec-div", "-prec-sqrt", "--prec-sqrt", "-fmad", "--fmad",
         "-Ofc", "--Ofast-compile", "-dopt", "--dopt", "-e", "--entries",
         "-split-compile", "--split-compile", "-split-compile-extended", "--split-compile-extended",
         "-jtd", "--jump-table-density", "-device-stack-protector", "--device-stack-protector",
         "-frandom-seed", "--frandom-seed", "-apply-controls", "--apply-controls",
         "-sanitize", "--sanitize", "-fdevice-sanitize", "--fdevice-sanitize"], []),
    row!(Flag,
        ["-extra-device-vectorization", "--extra-device-vectorization",
         "-keep-device-functions", "--keep-device-functions", "-src-in-ptx", "--source-in-ptx",
         "-skip-ptx-semantics-check", "--skip-ptx-semantics-check",
         "-safety-compat", "--safety-compatibility"], []),

    // The fatbin.
    row!(Flag, ["-no-compress", "--no-compress", "-concat", "--concat"], []),
    row!(EqualsOrSeparate, ["-compress-mode", "--compress-mode"], []),

    // Diagnostics.
    row!(Flag,
        ["-w", "--disable-warnings", "-Wreorder", "--Wreorder", "-Wconversion", "--Wconversion",
         "-Wdefault-stream-launch", "--Wdefault-stream-launch",
         "-Wmissing-launch-bounds", "--Wmissing-launch-bounds",
         "-Wext-lambda-captures-this", "--Wext-lambda-captures-this",
         "-Wno-deprecated-declarations", "--Wno-deprecated-declarations",
         "-Wno-deprecated-gpu-targets", "--Wno-deprecated-gpu-targets",
         "-res-usage", "--resource-usage", "-err-no", "--display-error-number",
         "-no-err-no", "--no-display-error-number"], []),
    row!(EqualsOrSeparate,
        ["-Werror", "--Werror", "-diag-error", "--diag-error", "-diag-suppress", "--diag-suppress",
         "-diag-warn", "--diag-warn", "-brief-diag", "--brief-diagnostics",
         "-opt-info", "--optimization-info", "-fmax-errors", "--fmax-errors",
         "-ftemplate-backtrace-limit", "--ftemplate-backtrace-limit"], []),
];
