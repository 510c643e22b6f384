//! Formats the rustdoc of generated items.

use super::comments::{escape_text, format_comment};
use crate::families::Family;
use crate::manifest::{
    ArchResources, Module, Symbol, TemplateArgument, TypeDefinition, UntypedReason,
};

const RESOURCE_TABLE_HEADER: &str = "\
| Arch | Launch bound | Registers | Shared bytes | Spilled bytes |
|-|-|-|-|-|
";

const LAUNCH_SECTIONS: &str = "\
# Errors
If the kernel was not built for the GPU, `config` exceeds its limits, a pointer is misaligned, or
the driver rejects the launch.

# Safety
With `config` and these arguments, the kernel must access no buffer out of bounds and have no data
race. Device addresses must be valid until the kernel completes.";

pub(super) fn document_module(module: &Module) -> String {
    let sources: Vec<_> = module.source_paths.iter().map(|path| format_code_span(path)).collect();
    let mut docs = format!("The kernels compiled from {}.\n", sources.join(" and "));
    for kernel in &module.kernels {
        if let Err(UntypedReason(reason)) = &kernel.parameters {
            let reason = escape_text(reason);
            docs += &format!("\n- Kernel `{}` has no typed launch: {reason}.", kernel.symbol.name);
        }
    }
    for variable in &module.variables {
        if let Err(UntypedReason(reason)) = &variable.ty {
            let reason = escape_text(reason);
            docs += &format!("\n- Variable `{}` has no accessor: {reason}.", variable.symbol.name);
        }
    }
    for (template, reason) in &module.family_errors {
        docs += &format!("\n- Template `{template}` has no generic launch: {reason}.");
    }
    docs
}

/// Formats the comment and the declaration of `kernel`, and its resource usage per arch.
pub(super) fn document_kernel(kernel: &Symbol) -> String {
    let declaration = format_comment_paragraphs(kernel) + &format_code_span(&kernel.declaration);
    if kernel.archs.is_empty() {
        return format!("{declaration}\n\nThis kernel was not built for any arch.\n");
    }
    let rows: String = kernel.archs.iter().map(format_resource_row).collect();
    format!("{declaration}\n\n{RESOURCE_TABLE_HEADER}{rows}")
}

pub(super) fn document_kernel_method(kernel: &Symbol) -> String {
    format!("{}\n{LAUNCH_SECTIONS}", document_kernel(kernel))
}

pub(super) fn document_family_trait(family: &Family, module: &Module) -> String {
    format!(
        "Selects an instance of `{}`.\n\n{}\n\n\
         # Safety\n\
         Only `include_kernels!` may implement this trait.",
        family.name,
        format_member_list(family, module)
    )
}

/// Has the comment of the first member that has one.
pub(super) fn document_family_function(family: &Family, module: &Module) -> String {
    let mut kernels =
        family.members.iter().map(|member| &module.kernels[member.kernel_index].symbol);
    let comment = kernels.find(|kernel| kernel.comment.is_some()).map(format_comment_paragraphs);
    format!(
        "{}The generic arguments select the kernel, through `families::{}`:\n\n{}\n",
        comment.unwrap_or_default(),
        family.trait_name,
        format_member_list(family, module)
    )
}

pub(super) fn document_family_method(family: &Family, module: &Module) -> String {
    format!("{}\n{LAUNCH_SECTIONS}", document_family_function(family, module))
}

/// Formats `arguments` as a code span, such as `<f32, 256>`.
pub(super) fn format_arguments(arguments: &[TemplateArgument]) -> String {
    let texts = arguments.iter().map(|argument| match argument {
        TemplateArgument::Type(text) | TemplateArgument::Constant { literal: text, .. } => &**text,
    });
    format!("`<{}>`", texts.collect::<Vec<_>>().join(", "))
}

pub(super) fn document_variable_method(variable: &Symbol) -> String {
    let declaration = format_code_span(&variable.declaration);
    let archs: Vec<_> =
        variable.archs.iter().map(|resources| format_code_span(&resources.arch)).collect();
    let arch_list = if archs.is_empty() { "none".to_owned() } else { archs.join(", ") };
    format!(
        "Returns the variable {declaration}.\n\n\
         Archs: {arch_list}.\n\n\
         # Errors\n\
         If the image that the GPU loaded does not contain the variable."
    )
}

pub(super) fn document_type(definition: &TypeDefinition) -> String {
    format!("The C++ type {}.", format_code_span(&definition.cpp_name))
}

/// Returns the comment and an empty line, or an empty string if `kernel` has no comment.
fn format_comment_paragraphs(kernel: &Symbol) -> String {
    kernel.comment.as_deref().map(|comment| format_comment(comment) + "\n\n").unwrap_or_default()
}

fn format_member_list(family: &Family, module: &Module) -> String {
    let items = family.members.iter().map(|member| {
        format!("- {}: `{}`", format_arguments(&member.arguments), member.get_name(module))
    });
    items.collect::<Vec<_>>().join("\n")
}

fn format_resource_row(resources: &ArchResources) -> String {
    let format_cell = |value: Option<u64>| match value {
        Some(value) => value.to_string(),
        None => "–".to_owned(),
    };
    format!(
        "| {} | {} | {} | {} | {} |\n",
        escape_text(&resources.arch),
        format_cell(resources.launch_bound),
        format_cell(resources.register_count),
        format_cell(resources.shared_bytes),
        format_cell(resources.spilled_bytes),
    )
}

/// Formats `text` as a Markdown code span on one line. `text` may contain backticks.
pub(crate) fn format_code_span(text: &str) -> String {
    let delimiter = "`".repeat(text.matches('`').count() + 1);
    let line = text.replace(char::is_control, " ");
    format!("{delimiter} {line} {delimiter}")
}
