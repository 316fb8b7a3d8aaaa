//! The flags of `load`.

mod constraints;
mod exit_codes;
mod other_tools;
mod partitioning;
mod paths;
mod query;
mod rejects;
mod results;
mod settings;
mod standard_streams;
mod templates;

use crate::support::{RunOutput, Sandbox};

const PEOPLE_CSV: &str = "name,date_key\no'hara,1\nsmith,2\n";
const COSTS_CSV: &str =
    "dt,region,cost\n2026-07-02,south,3.5\n2026-07-01,north,2\n2026-07-01,east,-1\n";

/// Runs `load in.csv --dest out` with `flags`.
fn run_load(sandbox: &Sandbox, flags: &[&str]) -> RunOutput {
    sandbox.run_cli(&[&["load", "in.csv", "--dest", "out"], flags].concat())
}
