//! Captures launches into a graph.

use ::std::panic::{self, AssertUnwindSafe};
use ::std::sync::Arc;

use super::backend::{Capture, Graph, Stream};
use super::error::Error;

/// Returns a graph of the work that `enqueue` submits to `stream`, without running that work. The
/// capture ends even if `enqueue` fails or panics.
///
/// # Errors
/// If `enqueue` fails, or the driver cannot capture `stream` or the work. It cannot capture a
/// context's default stream.
///
/// # Safety
/// - The modules and buffers that the work uses must stay alive while the graph can be launched.
///   A launch of the graph is not synchronized with their uses on other streams.
/// - No other thread may use the context during this call, which suspends the automatic
///   synchronization of its streams.
pub unsafe fn capture_graph(
    stream: &Arc<Stream>,
    enqueue: impl FnOnce() -> Result<(), Error>,
) -> Result<Graph, Error> {
    // SAFETY: The caller upholds the requirements.
    let capture = unsafe { Capture::begin(stream) }?;
    let enqueue_result = panic::catch_unwind(AssertUnwindSafe(enqueue));
    let graph = capture.end();
    enqueue_result.unwrap_or_else(|payload| panic::resume_unwind(payload))?;
    Ok(graph?)
}
