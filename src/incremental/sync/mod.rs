//! The state of `mode: sync`: the latest version of every input, and what was written from them.
//!
//! A run holds the lease from start to end. It writes a pending marker that names the partitions it will change, copies
//! its new inputs, publishes, and only then writes the state. So after a crash the state is the old one, and the next
//! run writes the marker's partitions again, from whatever inputs it has.

mod destination_diff;
mod input_copies;
mod input_profile;
mod new_inputs;
mod purge_guard;
mod state;
mod tracker;

pub use destination_diff::{DestinationDiff, OutputChanges};
pub use input_profile::InputProfile;
pub use new_inputs::NewInput;
pub use state::Evaluation;
pub use tracker::{InputChanges, SyncTracker};
