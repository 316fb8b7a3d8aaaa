//! Progress reporting.

/// A stage of a run that reports progress.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ProgressStage {
    /// Downloading inputs, counted in bytes.
    Download,
    /// Reading inputs, counted in files.
    Read,
    /// Executing the query, counted in rows.
    Query,
    /// Publishing outputs, counted in files.
    Write,
}

impl ProgressStage {
    /// The stage's label in a progress bar.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Download => "download",
            Self::Read => "read",
            Self::Query => "query",
            Self::Write => "write",
        }
    }
}

/// Receives the progress of a run.
pub trait Progress: Send + Sync {
    /// Starts a stage. `total` is in the stage's unit, and `None` if it is unknown.
    fn begin_stage(&self, stage: ProgressStage, total: Option<u64>);

    /// Adds `amount` to the progress of the current stage.
    fn advance(&self, amount: u64);
}

/// Discards all progress.
pub struct NoProgress;

impl Progress for NoProgress {
    fn begin_stage(&self, _stage: ProgressStage, _total: Option<u64>) {}

    fn advance(&self, _amount: u64) {}
}
