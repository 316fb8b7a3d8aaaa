//! The SQL of a job: its transforms, its query, and the constraints on the result.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tablefile_reader::NameCase;

/// The SQL of a job, and the constraints on its result.
#[derive(Debug, Clone)]
pub struct QueryConfig {
    /// The transforms that are applied to `src` before the query reads it.
    pub steps: Vec<TransformStep>,
    /// The setup statements and the query, rendered and not blank.
    pub sql: String,
    /// The order of the rows in each file.
    pub order: RowOrder,
    /// Conditions that no row may violate.
    pub checks: Vec<String>,
    /// Sets of columns that must each identify a row.
    pub unique: Vec<Vec<String>>,
    /// The result's columns that identify a partition.
    pub partition_by: Vec<String>,
    /// The aggregate over one file's rows by which each partition selects a file.
    pub latest_by: Option<String>,
}

/// The order of rows in an output file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum RowOrder {
    /// By all columns, so that equal data gives equal bytes.
    All,
    /// As the query returns them.
    Query,
}

/// A transform, and its location in the job.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TransformStep {
    /// Names the step in error messages.
    #[serde(default, rename = "place")]
    pub label: String,
    /// The change to the rows.
    #[serde(flatten)]
    pub transform: Transform,
}

/// One change to the rows.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "lowercase")]
#[schemars(deny_unknown_fields)]
pub enum Transform {
    /// Replaces the rows with a query's result.
    Sql {
        /// DuckDB SQL over `<source>`, which is also called `src`.
        #[schemars(extend("contentMediaType" = "application/sql"))]
        sql: String,
    },
    /// Keeps the rows for which a condition is true.
    Filter {
        /// The condition, without the word WHERE.
        #[serde(rename = "where")]
        #[schemars(extend("contentMediaType" = "application/sql"))]
        condition: String,
    },
    /// Renames some columns.
    Rename {
        /// Old names and new names.
        #[schemars(with = "BTreeMap<String, String>")]
        mapping: IndexMap<String, String>,
    },
    /// Casts some columns.
    Cast {
        /// Names and DuckDB types.
        #[schemars(with = "BTreeMap<String, String>")]
        #[schemars(extend("contentMediaType" = "application/sql"))]
        columns: IndexMap<String, String>,
    },
    /// Replaces each struct column with one column per member. It comes from `read_options.flatten`.
    #[serde(skip)]
    Flatten {
        /// Joins the name of a struct to that of its member.
        separator: String,
    },
    /// Changes the letter case of all column names. It comes from `read_options.name_case`.
    #[serde(skip)]
    ChangeNameCase(NameCase),
}

impl QueryConfig {
    /// The query of a job that sets none.
    pub const DEFAULT_SQL: &str = "SELECT * FROM src";

    /// Whether the job has no SQL of its own, so that nothing depends on the column types of `src`.
    pub fn is_passthrough(&self) -> bool {
        self.sql == Self::DEFAULT_SQL
            && self.steps.is_empty()
            && self.checks.is_empty()
            && self.latest_by.is_none()
    }

    /// The SQL that decides the result's rows: that of the transforms, the query and `latest_by`.
    pub fn list_sql(&self) -> impl Iterator<Item = &str> {
        let transform_sql = self.steps.iter().filter_map(|step| match &step.transform {
            Transform::Sql { sql } | Transform::Filter { condition: sql } => Some(sql.as_str()),
            _ => None,
        });
        transform_sql
            .chain([self.sql.as_str()])
            .chain(self.latest_by.as_deref())
    }
}
