//! Where a job file's targets write, as far as that is the same in every run. Airflow derives its assets from this.

use indexmap::IndexMap;

use super::resolve::JobResolver;
use super::to_options::TargetLayer;
use crate::airflow::RenderMode;
use crate::config::json::JsonObject;
use crate::config::option_group::OptionGroup;
use crate::config::options::LoadOptions;
use crate::error::Result;
use crate::sink::warehouse::WarehouseConnection;

/// Replaces the rest of a value from the first character that depends on the run.
const TEMPLATE_MARKER: &str = "{{ }}";

/// The keys that name a target's destination, with their values. `database` is a connection's id, or an address.
type TargetSummary = IndexMap<&'static str, String>;

/// Summarizes the targets that a load with `params` would write, by their names.
pub fn summarize_targets(params: &JsonObject) -> Result<IndexMap<String, TargetSummary>> {
    let mut targets = render_targets(params, RenderMode::ValidateOnly)?;
    let alternates = render_targets(params, RenderMode::AlternatePlaceholders)?;
    for (target, alternate) in targets.values_mut().zip(alternates.values()) {
        for (key, value) in target {
            let alternate_value = alternate.get(key).map_or("", String::as_str);
            if value != alternate_value {
                *value = find_common_prefix(value, alternate_value) + TEMPLATE_MARKER;
            }
        }
    }
    Ok(targets)
}

fn render_targets(
    params: &JsonObject,
    mode: RenderMode,
) -> Result<IndexMap<String, TargetSummary>> {
    let resolver = JobResolver::new(
        LoadOptions::from_params(params)?,
        LoadOptions::default(),
        mode,
    )?;
    let targets = resolver.resolve_targets()?.into_iter();
    Ok(targets
        .map(|(name, layer)| (name, summarize_target(layer)))
        .collect())
}

fn summarize_target(TargetLayer { options, entry }: TargetLayer) -> TargetSummary {
    let address = entry
        .warehouse_connection
        .as_ref()
        .and_then(WarehouseConnection::address);
    let database = options.common.dest_conn_id.or(address.map(str::to_owned));
    let values = [
        ("dest", options.common.dest),
        ("dest_file", options.files.dest_file),
        ("dest_bucket", options.files.dest_bucket),
        ("dest_prefix", options.files.dest_prefix),
        (
            "database",
            database.filter(|_| options.table.table.is_some()),
        ),
        ("table", options.table.table),
    ];
    values
        .into_iter()
        .filter_map(|(key, value)| Some((key, value?)))
        .collect()
}

fn find_common_prefix(left: &str, right: &str) -> String {
    left.chars()
        .zip(right.chars())
        .map_while(|(left, right)| (left == right).then_some(left))
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::config::test_support::{TemporaryJobFile, convert_to_object};

    fn summarize_file(content: &str) -> Value {
        let file = TemporaryJobFile::new(content);
        json!(summarize_targets(&convert_to_object(json!({"config": file.path()}))).unwrap())
    }

    #[test]
    fn summary_ends_where_value_depends_on_run() {
        for (template, expected) in [
            ("s3://{{ bucket }}/a/{{ ds[:4] }}/b/", "s3://lake/a/{{ }}"),
            ("s3://lake/{{ macros.ds_add(ds, -1) }}/", "s3://lake/{{ }}"),
            ("s3://lake/{{ params.team }}/a/", "s3://lake/{{ }}"),
            ("s3://{{ bucket }}/a/", "s3://lake/a/"),
        ] {
            let job = json!({
                "sources": {"a": {"path": "a.csv"}},
                "targets": {"b": {"path": template}},
                "settings": {"vars": {"bucket": "lake"}},
            });
            assert_eq!(
                summarize_file(&job.to_string()),
                json!({"b": {"dest": expected}})
            );
        }
    }

    #[test]
    fn summary_lists_routed_tables_without_credentials() {
        let content = "
sources: {a: {paths: [{path: a.csv, target: one}, {path: b.csv, target: two}]}}
targets:
  one: {kind: postgres, conn_id: warehouse, table: raw.a, mode: replace}
  two: {kind: postgres, connection: {host: db, port: 5432, database: shop, user: etl, password: dummy}, table: b, mode: replace}
  unused: {path: out/}
";
        let expected = json!({
            "one": {"database": "warehouse", "table": "raw.a"},
            "two": {"database": "db:5432/shop", "table": "b"},
        });
        assert_eq!(summarize_file(content), expected);
    }
}
