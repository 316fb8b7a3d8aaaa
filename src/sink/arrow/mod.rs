//! Results as an Arrow IPC stream on standard output, which is how the Python functions receive rows.

mod portable;
mod stdout_sink;
mod stream;
mod temporal_range;

pub use portable::{build_portable_batch, build_portable_schema};
pub(super) use stdout_sink::ArrowStdoutSink;
pub use stream::ArrowStdoutStream;
