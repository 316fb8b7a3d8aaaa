//! One load as many runs, for a scheduler to distribute: `plan`, a `load` for each shard, then `merge`.

mod merge;
mod plan;

pub use merge::merge_shards;
pub use plan::plan_shards;
