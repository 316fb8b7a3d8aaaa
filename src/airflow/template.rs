//! Jinja rendering with Airflow's variable names.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use minijinja::value::{Serde, ValueKind};
use minijinja::{AutoEscape, Environment, ErrorKind, UndefinedBehavior, Value, context};
use serde_json::{Map, Value as JsonValue};

use super::logical_date::{add_days, build_date_variables};
use super::run_variables::{RenderTarget, RunVariableUses};
use super::sql_escape::SqlEscaper;
use crate::env::read_variable;
use crate::error::{Error, Result};
use crate::sql::SqlSyntax;

/// What a template renders without the values of a run.
#[derive(Clone, Copy)]
struct Placeholders {
    /// The logical date, unless one is provided.
    date: &'static str,
    /// The text of an undefined name. It is valid in a path and in SQL.
    value: &'static str,
}

/// The values that a job provides to its templates.
#[derive(Default)]
pub struct TemplateVariables {
    /// Available as `params.NAME`.
    pub params: Map<String, JsonValue>,
    /// Available as `NAME` and as `params.NAME`.
    pub vars: Map<String, JsonValue>,
    /// Overrides `AIRFLOW_CTX_TASK_ID`.
    pub task_id: Option<String>,
    /// Overrides `AIRFLOW_CTX_LOGICAL_DATE`.
    pub logical_date: Option<String>,
}

/// How an undefined name is treated.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RenderMode {
    /// An undefined name is an error.
    Strict,
    /// An undefined name renders as a placeholder, because a job is validated without the values of a run.
    ValidateOnly,
    /// As `ValidateOnly` with other placeholders. The text that differs between the two depends on the run.
    AlternatePlaceholders,
}

impl RenderMode {
    fn placeholders(self) -> Option<Placeholders> {
        let (date, value) = match self {
            Self::Strict => return None,
            Self::ValidateOnly => ("2000-01-01", "1"),
            Self::AlternatePlaceholders => ("3111-06-15", "2"),
        };
        Some(Placeholders { date, value })
    }
}

/// Renders templates with the variables of one run.
pub struct TemplateContext {
    variables: BTreeMap<String, Value>,
    /// The address of each string in `variables`. A filter or an operator allocates its result, so the address tells a
    /// variable from a computed string, even an equal one.
    string_addresses: Arc<HashSet<usize>>,
    mode: RenderMode,
    run_variable_uses: RunVariableUses,
}

impl TemplateContext {
    /// Combines `provided` with the `AIRFLOW_CTX_*` environment variables.
    pub fn new(provided: TemplateVariables, mode: RenderMode) -> Result<Self> {
        let mut string_addresses = HashSet::new();
        let mut variables = BTreeMap::new();
        for (name, value) in collect_variables(provided, mode)? {
            variables.insert(name, convert_value(&value, &mut string_addresses));
        }
        variables
            .entry("macros".to_owned())
            .or_insert_with(|| context! { ds_add => Value::from_function(add_days) });
        Ok(Self {
            variables,
            string_addresses: Arc::new(string_addresses),
            mode,
            run_variable_uses: RunVariableUses::default(),
        })
    }

    /// Renders `template`, which is the value of `setting`.
    pub fn render_string(&self, setting: &str, template: &str) -> Result<String> {
        if !has_template_syntax(template) {
            return Ok(template.to_owned());
        }
        let environment = self.create_environment(None);
        let target = setting
            .ends_with("filename")
            .then_some(RenderTarget::Filename);
        environment
            .render_str(
                template,
                self.run_variable_uses
                    .track_variables(&self.variables, target),
            )
            .map_err(|source| render_error(setting, &source))
    }

    /// Renders SQL. An unfiltered variable inside a string literal or a quoted identifier is escaped.
    /// `{% include %}` reads from `include_directory`.
    pub fn render_sql(
        &self,
        setting: &str,
        template: &str,
        syntax: SqlSyntax,
        include_directory: Option<&Path>,
    ) -> Result<String> {
        if !has_template_syntax(template) {
            return Ok(template.to_owned());
        }
        let escaper = Arc::new(SqlEscaper::new(syntax));
        let mut environment = self.create_environment(Some(Arc::clone(&escaper)));
        if let Some(directory) = include_directory {
            environment.set_loader(minijinja::path_loader(directory));
        }
        // A check changes no row.
        let is_check = setting.split(['.', '[']).any(|key| key == "check");
        let target = (!is_check).then_some(RenderTarget::Sql);
        let rendered = environment
            .render_str(
                template,
                self.run_variable_uses
                    .track_variables(&self.variables, target),
            )
            .map_err(|source| render_error(setting, &source))?;
        escaper
            .escape_delimited_values(&rendered)
            .map_err(|source| Error::validation_error(source).with_context(setting))
    }

    /// The first variable with the run's date or id that a template for `target` has read. While a job file is only
    /// validated there is none, because the entries of all its jobs are rendered.
    pub fn find_run_variable(&self, target: RenderTarget) -> Option<&'static str> {
        self.run_variable_uses
            .find_variable(target)
            .filter(|_| self.mode == RenderMode::Strict)
    }

    fn create_environment<'source>(
        &self,
        escaper: Option<Arc<SqlEscaper>>,
    ) -> Environment<'source> {
        let placeholders = self.mode.placeholders();
        let string_addresses = Arc::clone(&self.string_addresses);
        let mut environment = Environment::new();
        environment.set_auto_escape_callback(|_| AutoEscape::None);
        environment.set_undefined_behavior(match placeholders {
            None => UndefinedBehavior::Strict,
            Some(_) => UndefinedBehavior::Chainable,
        });
        environment.set_formatter(move |output, state, value| {
            if let Some(placeholders) = placeholders
                && value.is_undefined()
            {
                return minijinja::escape_formatter(output, state, &placeholders.value.into());
            }
            if let Some(escaper) = &escaper
                && is_unfiltered_variable(value, &string_addresses)
            {
                let delimited = escaper.delimit_value(value.to_string()).map_err(|source| {
                    minijinja::Error::new(ErrorKind::InvalidOperation, source.to_string())
                })?;
                return minijinja::escape_formatter(output, state, &delimited.into());
            }
            minijinja::escape_formatter(output, state, value)
        });
        environment
    }
}

fn has_template_syntax(text: &str) -> bool {
    ["{{", "{%", "{#"]
        .iter()
        .any(|delimiter| text.contains(delimiter))
}

/// A list or a map always counts, because its text contains quotes that no filter has escaped.
fn is_unfiltered_variable(value: &Value, string_addresses: &HashSet<usize>) -> bool {
    match value.as_str() {
        Some(string) => string_addresses.contains(&string.as_ptr().addr()),
        None => matches!(value.kind(), ValueKind::Seq | ValueKind::Map),
    }
}

fn collect_variables(
    provided: TemplateVariables,
    mode: RenderMode,
) -> Result<Map<String, JsonValue>> {
    let mut variables = Map::new();
    for (name, suffix) in [
        ("run_id", "DAG_RUN_ID"),
        ("dag_id", "DAG_ID"),
        ("task_id", "TASK_ID"),
    ] {
        if let Some(value) = read_airflow_variable(suffix) {
            variables.insert(name.to_owned(), value.into());
        }
    }
    if let Some(task_id) = provided.task_id {
        variables.insert("task_id".to_owned(), task_id.into());
    }
    let default_date = match mode.placeholders() {
        Some(placeholders) => Some(placeholders.date.to_owned()),
        None => read_airflow_variable("LOGICAL_DATE")
            .or_else(|| read_airflow_variable("EXECUTION_DATE")),
    };
    if let Some(logical_date) = provided.logical_date.or(default_date) {
        for (name, value) in build_date_variables(&logical_date)? {
            variables.insert(name.to_owned(), value.into());
        }
    }
    let mut params = provided.params;
    params.extend(provided.vars.clone());
    variables.insert("params".to_owned(), params.into());
    variables.extend(provided.vars);
    Ok(variables)
}

fn read_airflow_variable(suffix: &str) -> Option<String> {
    read_variable(&format!("AIRFLOW_CTX_{suffix}"))
}

/// Converts JSON to a template value, and adds the address of each of its strings to `string_addresses`.
fn convert_value(value: &JsonValue, string_addresses: &mut HashSet<usize>) -> Value {
    match value {
        JsonValue::String(string) => convert_string(string, string_addresses),
        JsonValue::Array(items) => items
            .iter()
            .map(|item| convert_value(item, string_addresses))
            .collect(),
        JsonValue::Object(entries) => {
            let mut pairs = Vec::new();
            for (key, item) in entries {
                pairs.push((
                    convert_string(key, string_addresses),
                    convert_value(item, string_addresses),
                ));
            }
            Value::from_pairs(pairs)
        }
        scalar => Serde(scalar).into(),
    }
}

fn convert_string(string: &str, string_addresses: &mut HashSet<usize>) -> Value {
    // A value made from an `Arc` keeps its address when it is cloned, whereas a short `&str` is stored inline.
    let shared: Arc<str> = string.into();
    string_addresses.insert(shared.as_ptr().addr());
    shared.into()
}

fn render_error(setting: &str, source: &minijinja::Error) -> Error {
    let location = format!("{setting}, line {}", source.line().unwrap_or(1));
    if source.kind() != ErrorKind::UndefinedError {
        let detail = source
            .detail()
            .map(|detail| format!(": {detail}"))
            .unwrap_or_default();
        return Error::validation_error(format!(
            "{location}: cannot render the template: {}{detail}",
            source.kind()
        ));
    }
    let name = source
        .range()
        .and_then(|range| source.template_source()?.get(range))
        .unwrap_or("a name");
    Error::validation_error(format!("{location}: {name} is undefined"))
        .with_hint("--var NAME=VALUE sets NAME and params.NAME; --logical-date sets ds, ds_nodash, ts and ts_nodash")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn create_context(mode: RenderMode) -> TemplateContext {
        let vars = json!({
            "name": "o'hara",
            "escaped": "o''hara",
            "column": "a\"b",
            "path": r"c:\'",
            "condition": "name = 'x'",
            "dollars": "a$$b",
            "names": ["o'hara", "smith"],
            "reserved": "a\u{fdd2}'",
        });
        let variables = TemplateVariables {
            vars: serde_json::from_value(vars).unwrap(),
            logical_date: Some("2026-07-01T06:00:00.5-03:30".to_owned()),
            ..TemplateVariables::default()
        };
        TemplateContext::new(variables, mode).unwrap()
    }

    fn render_duckdb_sql(template: &str) -> Result<String> {
        create_context(RenderMode::Strict).render_sql("sql", template, SqlSyntax::DUCKDB, None)
    }

    #[test]
    fn logical_date_sets_airflow_date_variables() {
        let template =
            "{{ ds }} {{ ds_nodash }} {{ ts }} {{ ts_nodash }} {{ macros.ds_add(ds, -1) }}";
        assert_eq!(
            create_context(RenderMode::Strict)
                .render_string("dest", template)
                .unwrap(),
            "2026-07-01 20260701 2026-07-01T06:00:00.500000-03:30 20260701T060000 2026-06-30"
        );
    }

    #[test]
    fn undefined_name_fails_unless_validating() {
        let error = create_context(RenderMode::Strict)
            .render_string("dest", "\n{{ params.team }}")
            .unwrap_err();
        assert_eq!(error.to_string(), "dest, line 2: params.team is undefined");
        assert!(render_duckdb_sql("'{{ team }}'").is_err());
        assert_eq!(
            create_context(RenderMode::ValidateOnly)
                .render_string("dest", "{{ a.b }}")
                .unwrap(),
            "1"
        );
    }

    #[test]
    fn sql_variable_is_escaped_inside_quotes() {
        for (template, expected) in [
            ("'{{ name }}'", "'o''hara'"),
            (
                "'%{{ params.name }}, {{ name }}' || '{{ name }}'",
                "'%o''hara, o''hara' || 'o''hara'",
            ),
            (
                r#""{{ column }}", "{{ name }}", '{{ column }}'"#,
                r#""a""b", "o'hara", 'a"b'"#,
            ),
            ("'{{ path }}', E'{{ path }}'", r"'c:\''', E'c:\\'''"),
            (
                "{% for item in names %}'{{ item }}' {% endfor %}",
                "'o''hara' 'smith' ",
            ),
            (
                "{% macro quote(x) %}'{{ x }}'{% endmacro %}{{ quote(name) }}",
                "'o''hara'",
            ),
            ("'{{ missing | default(name) }}'", "'o''hara'"),
            (
                "-- it's\n/* \" */ '{{ name }}'",
                "-- it's\n/* \" */ 'o''hara'",
            ),
            (
                "{{ condition }} OR name = '{{ name }}'",
                "name = 'x' OR name = 'o''hara'",
            ),
        ] {
            assert_eq!(render_duckdb_sql(template).unwrap(), expected, "{template}");
        }
    }

    #[test]
    fn sql_variable_is_not_escaped_when_filtered_or_unquoted() {
        for (template, expected) in [
            ("'a' AND {{ condition }}", "'a' AND name = 'x'"),
            ("$${{ name }}$$", "$$o'hara$$"),
            // The result equals the variable `escaped`, but is not that variable.
            (r#"'{{ name | replace("'", "''") }}'"#, "'o''hara'"),
            (
                r#"{% set text = name | replace("'", "''") %}'{{ text }}'"#,
                "'o''hara'",
            ),
            (
                r#"'{% filter replace("'", "''") %}{{ name }}{% endfilter %}'"#,
                "'o''hara'",
            ),
            ("'{{ escaped | safe }}'", "'o''hara'"),
            (r#"('{{ ["a", "b"] | join("', '") }}')"#, "('a', 'b')"),
        ] {
            assert_eq!(render_duckdb_sql(template).unwrap(), expected, "{template}");
        }
    }

    #[test]
    fn sql_backslash_is_escaped_when_syntax_has_backslash_escapes() {
        let syntax = SqlSyntax {
            has_backslash_escapes: true,
            has_nested_comments: false,
        };
        let sql = create_context(RenderMode::Strict).render_sql(
            "query",
            r"'\' {{ path }}'",
            syntax,
            None,
        );
        assert_eq!(sql.unwrap(), r"'\' c:\\'''");
    }

    #[test]
    fn sql_variable_is_rejected_when_it_cannot_be_escaped() {
        assert!(
            render_duckdb_sql("$${{ dollars }}$$")
                .unwrap_err()
                .to_string()
                .contains("dollar-quoted")
        );
        assert_eq!(
            render_duckdb_sql("$tag${{ dollars }}$tag$").unwrap(),
            "$tag$a$$b$tag$"
        );
        assert!(
            render_duckdb_sql("'{{ reserved }}'")
                .unwrap_err()
                .to_string()
                .contains("U+FDD2")
        );
    }

    #[test]
    fn string_template_is_never_escaped() {
        assert_eq!(
            create_context(RenderMode::Strict)
                .render_string("dest", "'{{ name }}'")
                .unwrap(),
            "'o'hara'"
        );
    }
}
