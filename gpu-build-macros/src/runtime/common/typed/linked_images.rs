//! Caches the linked image of each `rdc` build per context, so that its modules share variables.

use ::core::ptr;
use ::std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use ::std::vec::Vec;

use super::backend::{self, Context, DriverError, RawModule};

/// The references are strong: unloading an image between two `load` calls would reset its
/// variables.
static LINKED_IMAGES: Mutex<Vec<LinkedImage>> = Mutex::new(Vec::new());

/// Unloads the image that the modules of an `rdc` build share in `context`. This discards the
/// image's variables and releases its reference to `context`. If several builds share this
/// function, it unloads the image of each.
///
/// Returns `false`, and does nothing, if a module or function of such an image is still in use.
#[must_use]
pub fn unload_linked_image(context: &Context) -> bool {
    let mut linked_images = lock_linked_images();
    if linked_images.iter().any(|image| image.is_loaded_in(context) && image.is_in_use()) {
        return false;
    }
    linked_images.retain(|image| !image.is_loaded_in(context));
    true
}

/// Loads `bytes` into `context`, unless the same driver context has already loaded them.
pub(super) fn load_linked_image(
    bytes: &'static [u8],
    context: &Arc<Context>,
) -> Result<Arc<RawModule>, DriverError> {
    let mut linked_images = lock_linked_images();
    while let Some(index) = find_unreachable_image(&linked_images) {
        linked_images.remove(index);
    }
    let is_match =
        |image: &&LinkedImage| ptr::eq(image.bytes, bytes) && image.is_loaded_in(context);
    if let Some(image) = linked_images.iter().find(is_match) {
        return Ok(Arc::clone(&image.module));
    }
    let module = backend::load_module(bytes, context)?;
    linked_images.push(LinkedImage {
        bytes,
        context: Arc::clone(context),
        module: Arc::clone(&module),
    });
    Ok(module)
}

struct LinkedImage {
    bytes: &'static [u8],
    context: Arc<Context>,
    module: Arc<RawModule>,
}

impl LinkedImage {
    /// Compares the driver's handles, which several `Context` values can share.
    fn is_loaded_in(&self, context: &Context) -> bool {
        *self.context == *context
    }

    fn is_in_use(&self) -> bool {
        Arc::strong_count(&self.module) > 1
    }
}

/// Finds an image whose variables the program can no longer access. Any code can retain a primary
/// context through the driver, but other contexts have exactly one `Context`.
fn find_unreachable_image(images: &[LinkedImage]) -> Option<usize> {
    images.iter().position(|image| {
        let image_count = images.iter().filter(|other| other.is_loaded_in(&image.context)).count();
        // Each image's `context` and `module` own one reference to the context.
        let has_other_owner = Arc::strong_count(&image.context) > 2 * image_count;
        !backend::is_primary_context(&image.context) && !image.is_in_use() && !has_other_owner
    })
}

fn lock_linked_images() -> MutexGuard<'static, Vec<LinkedImage>> {
    LINKED_IMAGES.lock().unwrap_or_else(PoisonError::into_inner)
}
