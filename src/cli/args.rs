//! The commands and their flags. The flags that are also keys of `--params` are defined in `config`.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};

use crate::config::{
    ActionOptions, InspectOptions, LoadOptions, MergeOptions, PlanOptions, ValidateOptions,
};

const LOAD_EXAMPLES: &str = "\
Examples:
  tablefile load report.xlsx --dest -
  gunzip -c report.csv.gz | tablefile load - --dest-file report.parquet
  tablefile load reports/ --partition-by dt --dest out/
  tablefile load s3://inbox/acme/ --sql-file sql/acme.sql --partition-by dt --dest s3://lake/parsed/acme
  tablefile load report.xlsx --dest postgres://etl@db/analytics --table raw.acme --mode merge --merge-key id
  tablefile load -c job.yaml --source events --target archive --transform clean

Exit codes:
  0 success, 2 invalid setting or missing input, 3 unreadable file, 4 failed query,
  5 network, access or disk error (retryable), 6 a target failed after another was published,
  99 nothing to do (with --skip-on-empty)";

/// Reads xlsx, CSV and JSON reports, runs DuckDB SQL on them, and writes hive partitions.
#[derive(Parser)]
#[command(name = "tablefile", version, max_term_width = 110)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,

    /// The minimum level of the log messages on stderr [default: info, or RUST_LOG]
    #[arg(
        short = 'L',
        long,
        global = true,
        value_name = "LEVEL",
        ignore_case = true,
        help_heading = "Logging"
    )]
    pub log_level: Option<LogLevel>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Read reports, run a query on them, and write the result
    #[command(after_help = LOAD_EXAMPLES)]
    Load(Box<LoadArgs>),
    /// Show what would be read: the detected table, the skipped rows, the columns and their types
    Inspect(Box<InspectArgs>),
    /// Write a contract from sample files: the columns and types that later files are held to
    Init(Box<InitArgs>),
    /// Validate a job file, without credentials and without reading or writing data
    Validate(Box<ValidateArgs>),
    /// Run one of a job file's actions: a statement for a database
    #[command(visible_alias = "run")]
    Action(Box<ActionArgs>),
    /// Install or list DuckDB's extensions, which a job never downloads
    #[command(subcommand)]
    Extension(ExtensionCommand),
    /// Print the JSON Schema of job files, for editors
    Schema {
        /// Print the schema of contracts instead
        #[arg(long)]
        contract: bool,
    },
    /// Split a load's files into shards of similar size, for parallel tasks
    Plan(Box<PlanArgs>),
    /// Validate the results of a load's shards, and print them as one result
    Merge(Box<MergeArgs>),
    /// What the Airflow provider asks of the binary. The JSON on stdin and stdout may change with any release
    #[command(subcommand, hide = true)]
    Airflow(AirflowCommand),
    /// Print a shell completion script
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Print the manual page, in roff
    Man,
}

// The aliases are the level names of Python's logging libraries.
#[derive(Clone, Copy, ValueEnum)]
pub enum LogLevel {
    #[value(alias = "critical")]
    Error,
    #[value(alias = "warning")]
    Warn,
    #[value(alias = "success")]
    Info,
    #[value(alias = "trace")]
    Debug,
}

#[derive(Args)]
pub struct ParamsArg {
    /// The settings as a JSON object: a file, an object's URI, or - for stdin. Flags override it [env: TABLEFILE_PARAMS contains the JSON itself]
    #[arg(long, value_name = "FILE")]
    pub params: Option<String>,
}

#[derive(Args)]
pub struct LoadArgs {
    #[command(flatten)]
    pub params: ParamsArg,
    #[command(flatten)]
    pub options: LoadOptions,
}

#[derive(Args)]
pub struct InspectArgs {
    /// Print the report as JSON
    #[arg(long)]
    pub json: bool,
    /// Print the cells of one sheet or CSV file as stored, before table detection, as JSON
    #[arg(long, conflicts_with = "json")]
    pub cells: bool,
    #[command(flatten)]
    pub params: ParamsArg,
    #[command(flatten)]
    pub options: InspectOptions,
}

#[derive(Args)]
#[command(mut_arg("contract", |argument| argument.hide(true)))]
pub struct InitArgs {
    /// The file to write [default: stdout]
    #[arg(long, value_name = "FILE")]
    pub out: Option<PathBuf>,
    /// Replace the file if it exists
    #[arg(long)]
    pub force: bool,
    #[command(flatten)]
    pub params: ParamsArg,
    #[command(flatten)]
    pub options: InspectOptions,
}

#[derive(Args)]
pub struct ValidateArgs {
    /// Print the summary as JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub params: ParamsArg,
    #[command(flatten)]
    pub options: ValidateOptions,
}

#[derive(Args)]
pub struct ActionArgs {
    #[command(flatten)]
    pub params: ParamsArg,
    #[command(flatten)]
    pub options: ActionOptions,
}

#[derive(Args)]
pub struct PlanArgs {
    #[command(flatten)]
    pub params: ParamsArg,
    #[command(flatten)]
    pub options: PlanOptions,
}

#[derive(Args)]
pub struct MergeArgs {
    /// A JSON array of the shards' results: a file, an object's URI, or - for stdin
    #[arg(value_name = "FILE")]
    pub results: String,
    #[command(flatten)]
    pub options: MergeOptions,
}

#[derive(Subcommand)]
pub enum AirflowCommand {
    /// Print the destinations of a job file's load, as far as they are the same in every run
    ListTargets,
    /// Create a DuckLake unless it exists, run statements in one session, and print the rows of each
    RunDucklake {
        /// The Airflow connection
        conn_id: String,
    },
    /// Create a DuckLake unless it exists, and print the statements that connect another DuckDB to it, with their secrets
    ConnectDucklake {
        /// The Airflow connection
        conn_id: String,
    },
}

#[derive(Subcommand)]
pub enum ExtensionCommand {
    /// Install extensions in ~/.duckdb/extensions, or in TABLEFILE_EXTENSION_DIR. Their signatures are verified
    Install {
        /// Such as ducklake, httpfs or postgres
        #[arg(required = true, value_name = "NAME")]
        names: Vec<String>,
        /// A directory of .duckdb_extension files, or a repository's URL [default: DuckDB's repository]
        #[arg(long, value_name = "DIR")]
        from: Option<String>,
    },
    /// List the extensions that jobs can load
    List,
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn command_definition_is_consistent() {
        Cli::command().debug_assert();
    }
}
