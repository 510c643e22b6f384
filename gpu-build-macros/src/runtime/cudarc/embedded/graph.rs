//! Stream capture with cudarc.

use ::std::sync::Arc;

use super::cudarc::driver::sys::{CUgraphInstantiate_flags, CUresult, CUstreamCaptureMode};
use super::cudarc::driver::{CudaGraph, CudaStream, DriverError};

/// A capture in progress.
pub(super) struct Capture<'a> {
    stream: &'a Arc<CudaStream>,
    was_tracking_events: bool,
}

impl<'a> Capture<'a> {
    /// Suspends cudarc's event tracking, because a capturing stream cannot wait for an event that
    /// was recorded outside of the capture.
    ///
    /// # Safety
    /// The requirements of `capture_graph` apply.
    pub(super) unsafe fn begin(stream: &'a Arc<CudaStream>) -> Result<Self, DriverError> {
        stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)?;
        let was_tracking_events = stream.context().is_event_tracking();
        // SAFETY: No other thread uses the context, and this thread's work is only captured.
        unsafe { stream.context().disable_event_tracking() };
        Ok(Self { stream, was_tracking_events })
    }

    pub(super) fn end(self) -> Result<CudaGraph, DriverError> {
        let context = self.stream.context();
        if self.was_tracking_events {
            // SAFETY: This restores the state from before the capture.
            unsafe { context.enable_event_tracking() };
        }
        // `end_capture` would return a deferred error without ending the capture.
        let deferred_result = context.check_err();
        let flags = CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY;
        let graph = self.stream.end_capture(flags);
        deferred_result?;
        graph?.ok_or(DriverError(CUresult::CUDA_ERROR_STREAM_CAPTURE_INVALIDATED))
    }
}
