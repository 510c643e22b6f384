//! The typed meaning of an argument: one class, and any number of effects.

/// Classifies an argument of gcc or clang by the passes that have to agree on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ArgClass {
    /// Defines macros, or selects the headers that are read.
    Preprocessor,
    /// Selects the language standard.
    Standard,
    /// A language option that a C compiler warns about.
    CppOnly,
    /// Selects CPU features, and so defines macros such as `__AVX__`.
    CpuTarget,
    /// Changes the size, alignment or signedness of types.
    Layout,
    /// Affects only the host's code generation or diagnostics. Cargo's profile sets some of these.
    HostOnly,
    /// Affects only a GPU's code generation.
    DeviceOnly,
    /// Names the input, its language or the output.
    File,
    /// May belong to any other class.
    Unknown,
}

/// A property of an argument that some stage has to act on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effect {
    /// Changes the action graph, so the configure stage removes it from the flags.
    ChangesGraph(GraphOption),
    /// Some or all builds cannot honor it, and reject it.
    IsRestricted(Restriction),
    /// Only nvcc itself implements it, so replaying nvcc's steps would ignore it.
    RequiresDriver,
    /// Has the effect of a builder method, so a call of that method in an inner scope removes it.
    EquivalentTo(Setting),
    /// Its value is a path, or resembles one.
    HasPathValue(ValueKind),
    /// Passes its value on to another tool.
    Forwards,
    /// Its value is an argument for the host pass only.
    ForwardsToHost,
    /// Its value is an argument for the device passes only.
    ForwardsToDevice,
    /// Its value is an argument for `ptxas`.
    ForwardsToPtxas,
    /// Includes a header before the source.
    ForcesInclude,
    /// With it, a precompiled header could change the output: it reorders the output, or puts text
    /// before the header.
    DisablesPch,
    /// Source line numbers can reach the output or the diagnostics.
    RecordsLines,
    /// The compiler reads or writes a file next to its output, or stores that path in the output.
    UsesAuxiliaryFiles,
    /// Reads a profile, which gcc locates by the output's name.
    ReadsProfile,
    /// Stops after the preprocessor.
    PreprocessesOnly,
    /// Adds only diagnostics or debug information.
    OnlyAddsDiagnostics,
    /// Objects contain IR.
    EnablesLto,
    /// In `CFLAGS` or `CXXFLAGS`, it does not apply to CUDA and HIP sources.
    IgnoredForGpuSources,
    /// An optimization or diagnostic option of gcc that clang rejects or warns about.
    GccOnly,
    /// Makes plain `char` signed.
    MakesCharSigned,
    /// Makes plain `char` unsigned.
    MakesCharUnsigned,
    /// `cl.exe` has the same option under this spelling.
    HasMsvcSpelling(&'static str),
}

/// An option that determines which jobs exist, or how they run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum GraphOption {
    /// The value is `arch=…,code=…`.
    GenerateCode,
    /// The value is the arch that the front end compiles for.
    VirtualArch,
    /// The value lists the archs that are generated from the virtual arch.
    CodeArchs,
    /// The value lists archs.
    OffloadArch,
    /// Turns relocatable device code on.
    Rdc,
    /// Turns relocatable device code off.
    NoRdc,
    /// The value is `true` if device code is relocatable.
    RdcValue,
    DeviceLto,
    /// The value is the language of the sources.
    Language,
    /// The compiler itself would write the intermediates into the package.
    KeepIntermediates,
    /// Has no effect, since cargo's jobserver limits parallelism.
    Threads,
    /// Requests what every build does: it compiles without linking, uses the jobserver, and records
    /// its command lines in `jobs.json`.
    Redundant,
}

/// What an argument does that conflicts with some or all builds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Restriction {
    /// Selects the last phase or the format of the output.
    SelectsOutput,
    /// Selects the directory or name of the output or the intermediates.
    NamesOutputPath,
    /// The compiler prints text and exits.
    PrintsInformation,
    /// Adds or removes a step of the device link.
    ChangesDeviceLink,
    /// Adds or removes archs relative to the other flags.
    EditsArchList,
    OmitsHostSide,
    OmitsDeviceSide,
    /// Adds a second fatbin to the host object, with the Tile kernels.
    AddsTileImage,
}

/// A builder method that has an equivalent flag.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Setting {
    Define,
    Standard,
    MaxRegisters,
    FastMath,
    LineInfo,
    DeviceDebug,
    DefaultStream,
    HostCompiler,
}

/// What the value of an argument names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ValueKind {
    /// A file that contains further arguments.
    ResponseFile,
    /// A directory of tools or profiles, whose contents can change the output.
    InputDirectory,
    /// A file that the compiler writes.
    OutputFile,
    /// A directory that the linker searches.
    LibraryDirectory,
    /// A library, by the name that `-l` takes.
    Library,
}

impl GraphOption {
    pub(crate) fn selects_archs(self) -> bool {
        matches!(self, Self::GenerateCode | Self::VirtualArch | Self::CodeArchs | Self::OffloadArch)
    }
}

impl ArgClass {
    /// Whether code that is compiled with and without such an argument can disagree on a layout.
    pub(crate) fn affects_abi(self) -> bool {
        matches!(self, Self::CpuTarget | Self::Layout)
    }
}
