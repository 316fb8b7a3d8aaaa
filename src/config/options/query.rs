//! The settings of the SQL and of templates.

use serde_json::Value;

use super::flag_parsers::parse_name_value_flag;
use super::render::{render_sql, render_sql_list, render_string};
use crate::airflow::{RenderMode, TemplateContext, TemplateVariables};
use crate::config::compat::OperatorTemplateOptions;
use crate::config::deserialize::{deserialize_pairs, deserialize_string_list};
use crate::config::json::JsonObject;
use crate::config::merge::concatenate_pairs;
use crate::config::option_group::{compose_option_groups, define_option_group};
use crate::engine::TransformStep;
use crate::error::Result;

define_option_group! {
    /// The SQL, and the constraints on its result.
    #[command(next_help_heading = "Query")]
    pub struct QueryOptions {
        /// DuckDB SQL over the table src [default: SELECT * FROM src]
        #[arg(long, allow_hyphen_values = true)]
        #[schemars(extend("contentMediaType" = "application/sql"))]
        #[setting(allow_null, render_with = render_sql)]
        pub sql: Option<String>,
        /// A file that contains the SQL
        #[arg(long, value_name = "FILE")]
        #[setting(allow_null, render_with = render_string)]
        pub sql_file: Option<String>,
        /// A condition that no result row may violate, such as 'cost >= 0', or an aggregate such as 'count(*) > 100'; repeatable
        #[arg(long, value_name = "SQL", allow_hyphen_values = true)]
        #[serde(deserialize_with = "deserialize_string_list")]
        #[schemars(extend("type" = ["array", "string"], "contentMediaType" = "application/sql"))]
        #[setting(render_with = render_sql_list)]
        pub check: Option<Vec<String>>,
        /// Comma-separated columns whose values must be unique in the result; repeatable
        #[arg(long, value_name = "COLUMNS")]
        #[serde(deserialize_with = "deserialize_string_list")]
        #[schemars(extend("type" = ["array", "string"]))]
        pub unique: Option<Vec<String>>,
        /// Query each file alone, and give each partition the rows of the file with the greatest value of this aggregate, such as 'max(day)'
        #[arg(long, value_name = "SQL", allow_hyphen_values = true)]
        #[schemars(extend("contentMediaType" = "application/sql"))]
        #[setting(allow_null, render_with = render_sql)]
        pub latest_by: Option<String>,
        /// The transforms that run before the query. A job file provides them through its `transforms`.
        #[arg(skip)]
        #[schemars(skip)]
        pub steps: Option<Vec<TransformStep>>,
    }
    clear_overridden = clear_overridden_sql
}

define_option_group! {
    /// The values that templates can refer to.
    #[command(next_help_heading = "Templates")]
    pub struct VariableOptions {
        /// A template variable, available as {{ NAME }} and {{ params.NAME }}; repeatable
        #[arg(long = "var", value_name = "NAME=VALUE", value_parser = parse_name_value_flag)]
        #[serde(deserialize_with = "deserialize_pairs")]
        #[schemars(with = "Option<JsonObject>")]
        #[setting(combine_with = concatenate_pairs)]
        pub vars: Option<Vec<(String, Value)>>,
        /// The date of {{ ds }} and {{ ts_nodash }} [default: in an Airflow task, its logical date]
        #[arg(long, value_name = "DATE")]
        #[setting(allow_null)]
        pub logical_date: Option<String>,
    }
}

compose_option_groups! {
    /// The template settings under all their names.
    pub struct TemplateOptions {
        pub variables: VariableOptions,
        pub operator: OperatorTemplateOptions,
    }
}

impl TemplateOptions {
    /// Builds the context that renders a run's templates.
    pub fn into_context(self, mode: RenderMode) -> Result<TemplateContext> {
        let variables = TemplateVariables {
            params: self.operator.params.unwrap_or_default(),
            vars: self.variables.vars.into_iter().flatten().collect(),
            task_id: self.operator.task_id,
            logical_date: self.variables.logical_date,
        };
        TemplateContext::new(variables, mode)
    }
}

/// `sql` and `sql_file` are alternatives: either replaces both of a lower layer.
fn clear_overridden_sql(upper: &QueryOptions, lower: &mut QueryOptions) {
    if upper.sql.is_some() || upper.sql_file.is_some() {
        lower.sql = None;
        lower.sql_file = None;
    }
}
