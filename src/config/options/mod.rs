//! The settings as provided, before validation. Each field is at once a flag, a `--params` key and a job-file key.

mod commands;
mod flag_parsers;
mod input;
mod output;
mod query;
mod render;
mod run;
mod selection;
mod table;

pub use commands::{
    ActionOptions, InspectOptions, LoadOptions, MergeOptions, PlanOptions, ValidateOptions,
};
pub use input::{InputOptions, InputPolicyOptions, SourceOptions};
pub use output::{ARROW_FORMAT, CommonOutputOptions, DestinationOptions, FileOutputOptions};
pub use query::{QueryOptions, TemplateOptions, VariableOptions};
pub use run::{ResultOptions, RuntimeOptions};
pub use selection::{JobSelectionOptions, OverrideArgument};
pub use table::TableOptions;
