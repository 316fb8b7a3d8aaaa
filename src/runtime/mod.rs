//! The resources of one run: thread pools, open stores, temporary directories, progress and cancellation.

mod config;
mod context;
mod memory_budget;
mod process_id;
mod progress;
mod running_statements;
mod temp_dir;

pub use config::{MemoryPlan, ResourceLimits, RuntimeConfig, THREAD_COUNT_RANGE};
pub use context::RunContext;
pub use process_id::{has_process_exited, read_machine_id};
pub use progress::{NoProgress, Progress, ProgressStage};
pub use temp_dir::{TEMP_NAME_PREFIX, TempDirectory};
