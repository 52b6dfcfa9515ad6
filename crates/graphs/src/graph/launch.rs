//! Records launches, and makes them again.

#![expect(unsafe_code, reason = "`replay` has the argument")]

use std::fmt;

use burn::backend::{Backend, BackendGraph, Dispatch, DispatchDevice};
use burn_fusion::stream::StreamId;

/// Runs that tune the kernels and fill the memory pools, which a recording cannot do. Burn takes as many.
const WARM_UPS: usize = 3;

/// Launches on fixed buffers. CubeCL keeps every page that they touch from moving or being reused for as long as this
/// lives.
pub(super) struct Launches {
    device: DispatchDevice,
    stream: StreamId,
    graph: BackendGraph<Dispatch>,
}

impl Launches {
    /// Runs `work` a few times with `false`, and then records it with `true`.
    ///
    /// `work` must write only to tensors that it makes itself and to the arenas of the [`Graph`](super::Graph) that will
    /// own the result. It must not panic.
    pub(super) fn record(
        device: DispatchDevice,
        mut work: impl FnMut(bool) -> Result<(), String>,
    ) -> Result<Self, String> {
        let text = |error: burn::backend::ExecutionError| error.to_string();
        Dispatch::graph_prepare(&device).map_err(text)?;
        let recorded = (0..WARM_UPS)
            .try_for_each(|_| work(false).and_then(|()| Dispatch::sync(&device).map_err(text)))
            .and_then(|()| Dispatch::graph_start_capture(&device).map_err(text))
            .and_then(|()| work(true));
        // This also ends a recording that was only prepared.
        let graph = Dispatch::graph_stop_capture(&device).map_err(text);
        Ok(Self { graph: recorded.and(graph)?, device, stream: StreamId::current() })
    }

    pub(super) fn replay(&mut self) {
        assert_eq!(
            self.stream,
            StreamId::current(),
            "a graph replays on the thread that recorded it"
        );
        // SAFETY: Burn asks for three things.
        // - The buffers are alive. The owning `Graph` holds its arenas, and CubeCL guards the pages of all others.
        // - Nothing else uses what is written. That is the recording's own temporaries and the arenas, of which `Graph`
        //   hands out only copies.
        // - Sources are written and results read on the recording's stream, which `Graph` does in the call that this one is
        //   part of, and the assertion checks.
        unsafe { Dispatch::graph_replay(&self.device, &self.graph) }
            .expect("the device has failed");
    }
}

impl fmt::Debug for Launches {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Launches").field("device", &self.device).finish_non_exhaustive()
    }
}
