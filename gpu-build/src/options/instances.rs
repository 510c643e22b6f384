//! The template instances that build.rs requests.

use super::FileOptions;

/// The unvalidated arguments of one instance in [`FileOptions::instantiate`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Instance {
    pub(crate) template: String,
    pub(crate) arguments: String,
}

impl FileOptions {
    /// Instantiates the kernel template `template` once for each of `argument_lists`, for
    /// [`embed`](crate::Build::embed).
    ///
    /// Both are C++, and are looked up in the global scope at the end of the file. The macro
    /// generates one generic launch method for all instances of a template.
    ///
    /// ```
    /// // template <class T, int BlockSize> __global__ void sum(const T* x, T* total)
    /// gpu_build::Build::new().file_with("reduce.cu", |file| {
    ///     file.instantiate("sum", ["float, 256", "double, 256", "__half, 128"])
    /// });
    /// ```
    pub fn instantiate(
        &mut self,
        template: &str,
        argument_lists: impl IntoIterator<Item: AsRef<str>>,
    ) -> &mut Self {
        self.instances.extend(argument_lists.into_iter().map(|arguments| Instance {
            template: template.to_owned(),
            arguments: arguments.as_ref().to_owned(),
        }));
        self
    }
}
