//! The connection settings of Redshift. Field comments are schema descriptions.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::sink::warehouse::postgres::PostgresConfig;

/// A Redshift cluster or workgroup.
#[derive(Debug, Clone, PartialEq, Eq, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct RedshiftConfig {
    #[schemars(flatten)]
    pub(super) server: PostgresConfig,
    #[schemars(flatten)]
    pub(super) copy: RedshiftCopyConfig,
}

/// The settings of `COPY` from S3.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
pub(super) struct RedshiftCopyConfig {
    /// The ARN of the role that reads the staging prefix [default: the cluster's default role]
    pub(super) iam_role: Option<String>,
}
