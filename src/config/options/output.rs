//! The settings of the destination.

use super::render::render_string;
use super::table::TableOptions;
use crate::config::compat::{OperatorOutputOptions, OperatorTableOptions};
use crate::config::deserialize::deserialize_string_list;
use crate::config::option_group::{compose_option_groups, define_option_group};

define_option_group! {
    /// The settings that apply to files and to tables.
    #[command(next_help_heading = "Output")]
    pub struct CommonOutputOptions {
        /// A directory, a prefix in s3://, gs:// or az://, - for stdout, or with --table a database URL
        #[arg(long, value_name = "URI")]
        #[setting(render_with = render_string)]
        pub dest: Option<String>,
        /// The Airflow connection for the destination [default: the store's own credential chain]
        #[arg(long, value_name = "ID")]
        #[setting(allow_null)]
        pub dest_conn_id: Option<String>,
        /// Comma-separated date or integer columns that name the partition directories; region:text allows a text column
        #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
        #[serde(deserialize_with = "deserialize_string_list")]
        #[schemars(extend("type" = ["array", "string"]))]
        pub partition_by: Option<Vec<String>>,
        /// sync, with --state; replace (the default for files) or append; for a table also merge or replace_partitions
        #[arg(long)]
        pub mode: Option<String>,
        /// Let a run that adds a partition also shrink another to under half
        #[arg(long, num_args = 0, default_missing_value = "true")]
        pub allow_shrink: Option<bool>,
        /// Add the result columns that the destination lacks
        #[arg(long, num_args = 0, default_missing_value = "true")]
        pub evolve_schema: Option<bool>,
        /// all sorts each file by all columns, so that equal data gives equal bytes; query keeps the query's order [default: all]
        #[arg(long, value_name = "all|query")]
        pub order: Option<String>,
        /// This run's shard number and the shard count, as tablefile plan prints them, such as 3/8
        #[arg(long, value_name = "N/COUNT")]
        pub shard: Option<String>,
    }
}

define_option_group! {
    /// The settings that apply only to files and to standard output.
    #[command(next_help_heading = "Output")]
    pub struct FileOutputOptions {
        /// A single output file, in the format of its suffix and in the query's order
        #[arg(long, value_name = "URI")]
        #[setting(render_with = render_string)]
        pub dest_file: Option<String>,
        /// An S3 bucket; with --dest-prefix, an alternative to --dest s3://BUCKET/PREFIX
        #[arg(long, value_name = "BUCKET")]
        #[setting(render_with = render_string)]
        pub dest_bucket: Option<String>,
        /// The key prefix in --dest-bucket
        #[arg(long, value_name = "PREFIX")]
        #[setting(render_with = render_string)]
        pub dest_prefix: Option<String>,
        /// The name of each file [default: data.json, or the format's suffix]
        #[arg(long, value_name = "NAME")]
        #[setting(render_with = render_string)]
        pub filename: Option<String>,
        /// jsonl, parquet, csv or xlsx; with --dest - also arrow, an Arrow IPC stream [default: jsonl]
        #[arg(long, value_name = "FORMAT")]
        pub output_format: Option<String>,
        /// gzip, zstd or none [default: none; snappy in Parquet]
        #[arg(long, value_name = "CODEC")]
        pub compression: Option<String>,
        /// Leave the --partition-by columns out of the files, as pandas, pyarrow and Spark expect
        #[arg(long, num_args = 0, default_missing_value = "true")]
        pub omit_partition_columns: Option<bool>,
        /// The field delimiter of CSV output [default: ,]
        #[arg(long, value_name = "CHARACTER")]
        pub csv_delimiter: Option<String>,
        /// In CSV output, prefix an apostrophe to strings that a spreadsheet would evaluate as formulas
        #[arg(long, num_args = 0, default_missing_value = "true")]
        pub escape_formulas: Option<bool>,
    }
}

compose_option_groups! {
    /// The settings of every kind of destination.
    pub struct DestinationOptions {
        pub common: CommonOutputOptions,
        pub files: FileOutputOptions,
        pub table: TableOptions,
        pub operator: OperatorOutputOptions,
        pub operator_table: OperatorTableOptions,
    }
    clear_overridden = clear_overridden_destination
}

/// The value of `output_format` for an Arrow IPC stream.
pub const ARROW_FORMAT: &str = "arrow";

impl DestinationOptions {
    /// The settings of a run that only reads.
    pub fn from_arrow_stream() -> Self {
        let mut options = Self::default();
        options.common.dest = Some("-".to_owned());
        options.files.output_format = Some(ARROW_FORMAT.to_owned());
        options
    }

    /// Whether `output_format` is `arrow`.
    pub fn is_arrow_stream(&self) -> bool {
        self.files.output_format.as_deref() == Some(ARROW_FORMAT)
    }
}

/// `dest`, `dest_file`, and `dest_bucket` with `dest_prefix` are alternatives: each replaces the others of a lower layer.
fn clear_overridden_destination(upper: &DestinationOptions, lower: &mut DestinationOptions) {
    let has_uri = upper.common.dest.is_some() || upper.files.dest_file.is_some();
    let has_bucket_or_prefix =
        upper.files.dest_bucket.is_some() || upper.files.dest_prefix.is_some();
    if has_uri || has_bucket_or_prefix {
        lower.common.dest = None;
        lower.files.dest_file = None;
    }
    if has_uri && !has_bucket_or_prefix {
        lower.files.dest_bucket = None;
        lower.files.dest_prefix = None;
    }
}
