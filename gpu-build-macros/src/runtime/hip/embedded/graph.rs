//! Stream capture and graphs.

use ::std::sync::Arc;

use super::context::Stream;
use super::cubecl_hip_sys as sys;
use super::driver_error::{DriverError, check_status, read_output};

/// Captured work that can be launched repeatedly.
#[derive(Debug)]
pub struct Graph {
    raw: sys::hipGraphExec_t,
    stream: Arc<Stream>,
}

/// A capture in progress.
pub(super) struct Capture<'a> {
    stream: &'a Arc<Stream>,
}

impl Graph {
    /// Enqueues the work on the stream that it was captured from.
    ///
    /// # Errors
    /// If HIP returns an error.
    pub fn launch(&self) -> Result<(), DriverError> {
        self.stream.context().bind_to_thread()?;
        // SAFETY: The caller of `capture_graph` keeps the graph's modules and buffers alive.
        check_status(unsafe { sys::hipGraphLaunch(self.raw, self.stream.as_raw()) })
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: `self` owns the graph.
        unsafe { sys::hipGraphExecDestroy(self.raw) };
    }
}

impl<'a> Capture<'a> {
    /// # Safety
    /// The requirements of `capture_graph` apply.
    pub(super) unsafe fn begin(stream: &'a Arc<Stream>) -> Result<Self, DriverError> {
        stream.context().bind_to_thread()?;
        let mode = sys::hipStreamCaptureMode_hipStreamCaptureModeThreadLocal;
        // SAFETY: The stream is valid.
        check_status(unsafe { sys::hipStreamBeginCapture(stream.as_raw(), mode) })?;
        Ok(Self { stream })
    }

    pub(super) fn end(self) -> Result<Graph, DriverError> {
        // SAFETY: The outputs are handles. An executable graph does not depend on its template.
        unsafe {
            let template = read_output(|out| sys::hipStreamEndCapture(self.stream.as_raw(), out))?;
            let result = read_output(|out| sys::hipGraphInstantiateWithFlags(out, template, 0));
            sys::hipGraphDestroy(template);
            Ok(Graph { raw: result?, stream: Arc::clone(self.stream) })
        }
    }
}
