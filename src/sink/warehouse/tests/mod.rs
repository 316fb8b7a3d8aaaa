//! Tests that span the planner, the registry, the dialects and the sink.

mod commit_sql;
mod connections;
mod fixtures;
mod planning;
mod sink;
