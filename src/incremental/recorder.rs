//! The steps with which a run that has a state surrounds publishing.

use crate::error::Result;
use crate::load_result::LoadResult;
use crate::sink::Partition;

/// Records a run in its state. The methods are called in this order, and none in a dry run but the last.
pub trait RunRecorder {
    /// Records that the run starts to publish. Fails if another run has changed the state.
    fn begin_publishing(&mut self, result: &LoadResult) -> Result<()>;

    /// Fails if this run acquired a lease and has lost it, because another run may then publish too.
    fn verify_lease(&self) -> Result<()>;

    /// Writes the state, after `published` is visible.
    fn commit_state(&mut self, published: &[Partition]) -> Result<()>;

    /// Deletes the fully loaded, unchanged inputs, and returns their number. `None` if the job does not purge.
    fn purge_inputs(&self) -> Result<Option<u64>>;

    /// Removes the markers of this run and of finished runs, when nothing can fail any more.
    fn remove_markers(&self);

    /// The results of earlier runs that wrote the state, and then failed or were stopped.
    fn unreported_results(&self) -> &[LoadResult] {
        &[]
    }
}
