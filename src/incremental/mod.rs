//! Loads with a state: which inputs are new, and what is recorded and deleted after their rows are published.

mod batch_id;
mod commit_marker;
mod config;
mod forget_pattern;
mod hidden_files;
mod lease;
mod listing;
mod output_files;
mod purge;
mod purgeable_inputs;
mod recorder;
mod state;
mod state_file;
pub mod sync;
mod table_recovery;
mod tracker;

pub use config::{IncrementalConfig, IncrementalJob, SyncConfig};
pub use forget_pattern::ForgetPattern;
pub use purgeable_inputs::find_purgeable_inputs;
pub use recorder::RunRecorder;
pub use tracker::StateTracker;
