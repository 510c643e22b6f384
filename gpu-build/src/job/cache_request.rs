//! Describes a job to the cache.
//!
//! No pattern here uses `..`, so a new field does not compile until it is passed on or ignored.

use super::{ArchCode, BuiltinTask, DeclarationFiles, HostFunctionTask, Job, KernelImages, Task};
use crate::cache::key::{KeyBuilder, KeyField};
use crate::cache::results::{CacheRequest, CachedTask};

impl Job {
    pub(crate) fn to_cache_request(&self) -> CacheRequest<'_> {
        let Self {
            task,
            source,
            inputs,
            outputs,
            cache_policy,
            tools,
            has_token_digest,
            relocates_line_markers,
            depends_on_inodes,
            // The command, inputs and outputs already reflect these.
            archs: _,
            depfiles: _,
            resource_report: _,
            line_index_report: _,
            type_queries: _,
            // These affect how the job is run and reported, but not its result.
            actions: _,
            supports_launcher: _,
            launcher_inputs: _,
            weight: _,
        } = self;
        CacheRequest {
            task: match task {
                Task::Command(invocation) => CachedTask::Command(invocation),
                Task::Builtin(task) => CachedTask::Builtin(task),
            },
            tools,
            inputs,
            source: source.as_deref(),
            outputs,
            policy: cache_policy,
            has_token_digest: *has_token_digest,
            relocates_line_markers: *relocates_line_markers,
            depends_on_inodes: *depends_on_inodes,
        }
    }
}

impl KeyField for BuiltinTask {
    fn add_to_key(&self, key: &mut KeyBuilder<'_>) {
        match self {
            Self::Reflect { module, codes, signatures, output } => {
                key.add_tag("Reflect");
                key.add_field(module).add_field(codes).add_field(signatures).add_field(output);
            }
            Self::WriteTypeQueries { declaration_files, output } => {
                key.add_tag("WriteTypeQueries");
                key.add_field(declaration_files).add_field(output);
            }
            Self::WriteHostAssertions { stubs, images, output } => {
                key.add_tag("WriteHostAssertions");
                key.add_field(stubs).add_field(images).add_field(output);
            }
            Self::WriteHostQueries { images, output } => {
                key.add_tag("WriteHostQueries");
                key.add_field(images).add_field(output);
            }
            Self::CheckHostParameters { source, images, results } => {
                key.add_tag("CheckHostParameters");
                key.add_field(source).add_field(images).add_field(results);
            }
            Self::HostFunctions(task) => task.add_to_key(key),
            Self::WrapImages { name, images, unique_id: identity, object, image_lists } => {
                key.add_tag("WrapImages");
                key.add_field(name).add_field(images).add_field(identity);
                key.add_field(object).add_field(image_lists);
            }
            Self::ExportBundle { bundle, host_objects, object } => {
                key.add_tag("ExportBundle");
                key.add_field(bundle).add_field(host_objects).add_field(object);
            }
            Self::ReplaceSourceId { from, to, id } => {
                key.add_tag("ReplaceSourceId");
                key.add_field(from).add_field(to).add_field(id);
            }
            Self::RetainOffloadEntries { from, to } => {
                key.add_tag("RetainOffloadEntries");
                key.add_field(from).add_field(to);
            }
            Self::LocateKernels { passes, output } => {
                key.add_tag("LocateKernels");
                key.add_field(passes).add_field(output);
            }
            Self::CopyText { from, to } => {
                key.add_tag("CopyText");
                key.add_field(from).add_field(to);
            }
            Self::RetargetPtx { from, to, arch } => {
                key.add_tag("RetargetPtx");
                key.add_field(from).add_field(to).add_field(arch);
            }
        }
    }
}

impl KeyField for HostFunctionTask {
    fn add_to_key(&self, key: &mut KeyBuilder<'_>) {
        match self {
            Self::WriteQueries { object, output } => {
                key.add_tag("WriteRecordQueries").add_field(object).add_field(output);
            }
            Self::Describe { source, object, query_results, output } => {
                key.add_tag("DescribeHostFunctions");
                key.add_field(source).add_field(object).add_field(query_results).add_field(output);
            }
            Self::ComparePasses { source, functions, host_source, device_sources } => {
                key.add_tag("ComparePasses").add_field(source);
                key.add_field(functions).add_field(host_source).add_field(device_sources);
            }
        }
    }
}

impl KeyField for ArchCode {
    fn add_to_key(&self, key: &mut KeyBuilder<'_>) {
        let Self {
            arch,
            code,
            is_linked,
            declaration_files,
            query_results,
            resource_report: report,
        } = self;
        key.add_field(arch).add_field(code).add_field(is_linked);
        key.add_field(declaration_files).add_field(query_results).add_field(report);
    }
}

impl KeyField for KernelImages {
    fn add_to_key(&self, key: &mut KeyBuilder<'_>) {
        let Self { files, host_object } = self;
        key.add_field(files).add_field(host_object);
    }
}

impl KeyField for DeclarationFiles {
    fn add_to_key(&self, key: &mut KeyBuilder<'_>) {
        match self {
            Self::Nvcc { device, stubs, preprocessed } => {
                key.add_tag("Nvcc").add_field(device).add_field(stubs).add_field(preprocessed);
            }
            Self::Llvm(ir) => {
                key.add_tag("Llvm").add_field(ir);
            }
        }
    }
}
