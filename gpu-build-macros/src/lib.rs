//! Generates Rust bindings for the GPU kernels that `gpu-build` compiled in the build script.

mod expand;
mod families;
mod ffi;
mod input;
mod manifest;
mod name_conflicts;
mod runtime;

use proc_macro::TokenStream;
use syn::parse_macro_input;

use input::MacroInput;

/// Embeds the kernels that the build script compiled with `Build::embed(name)`.
///
/// ```ignore
/// mod kernels {
///     gpu_build_macros::include_kernels!("kernels", runtime = cudarc, types = { half });
/// }
///
/// let module = kernels::saxpy::load(&context)?;
/// unsafe { module.saxpy(&stream, config, n, 2.0, &x, &mut y)? };
/// ```
///
/// The expansion contains `MODULES`, which lists all modules, and one `pub mod <file stem>` per
/// source file with:
///
/// - `MODULE`: the compiled images, and the kernels and variables that they contain;
/// - the structs and enums that the kernels and variables use;
/// - `arguments`: one function per kernel, which creates the argument array for `cuLaunchKernel`;
/// - `families`: one trait per kernel template or family, which selects an instance by type;
/// - if the build script called `embed_ptx(true)`, `PTX`;
/// - if `runtime` is set, `load` and `Loaded`, which has one method per kernel and variable.
///
/// # Options
///
/// - `runtime = path` generates typed launches. The last segment of `path` must be `cudarc` or
///   `cubecl_hip_sys`. A `#[cfg]` attribute before the option makes the launches conditional.
/// - `types = { … }` replaces generated types with existing ones. It accepts the presets `half` and
///   `float8`, and entries such as `"ns::Params" => crate::Params`.
/// - `families = { "affine_*", … }` gives kernels such as `affine_f32` and `affine_bf16` one
///   generic method, as the instances of a template have.
/// - `support = path` uses the support types, such as `Module` and `typed::Error`, of the expansion
///   in the module `path`. That expansion must be in the same crate, and have the same `runtime`.
///
/// The name can also be one that was passed to `Build::compile`. The modules then have no images
/// and no types, but still report the archs that each source file was built for. With
/// `Build::generate_bindings`, the module `ffi` declares the sources' `extern "C"` host functions.
///
/// The expansion links the compiled code, and depends on no gpu-build crate at run time.
#[proc_macro]
pub fn include_kernels(input: TokenStream) -> TokenStream {
    let input = parse_macro_input!(input as MacroInput);
    expand_input(input).unwrap_or_else(syn::Error::into_compile_error).into()
}

fn expand_input(mut input: MacroInput) -> syn::Result<proc_macro2::TokenStream> {
    let to_syn_error = |error| syn::Error::new(input.build_name.span(), error);
    let location = manifest::locate_manifest(&input.build_name.value()).map_err(to_syn_error)?;
    let mut manifest = manifest::read_manifest(&location.path).map_err(to_syn_error)?;
    families::add_families(&mut manifest, &input)?;
    name_conflicts::qualify_shadowed_paths(&mut input, &manifest);
    expand::expand_manifest(&input, &manifest, &location.env_var)
}
