//! A BigQuery connection as a [`Session`].

use std::path::Path;
use std::sync::Arc;

use heck::ToLowerCamelCase;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tablefile_reader::Diagnostic;

use super::client::BigQueryClient;
use super::commit::{BEGIN_TRANSACTION, plan_commit, plan_swap};
use super::config::BigQueryConfig;
use super::dialect::BigQueryDialect;
use super::job_status::JobAtomicity;
use super::table_layout::{LAYOUT_KEYS, TableLayout};
use crate::error::{Error, Result, report_warning};
use crate::runtime::RunContext;
use crate::sink::warehouse::bulk_load::BulkLoadRequest;
use crate::sink::warehouse::connection_parts::ConnectionOrigin;
use crate::sink::warehouse::dialect::Dialect;
use crate::sink::warehouse::load_plan::{LoadPlan, SchemaChange, TableColumn};
use crate::sink::warehouse::query_result::QueryResult;
use crate::sink::warehouse::rest_client::format_json_cell;
use crate::sink::warehouse::session::{NON_ATOMIC_REPLACE, Session};
use crate::sink::warehouse::staging_name::generate_staging_name;
use crate::sink::warehouse::table_name::{NamePart, TableName, qualify_name};
use crate::store::Location;

pub(super) struct BigQuerySession {
    client: BigQueryClient,
    default_dataset: Option<String>,
}

#[derive(Deserialize)]
struct DatasetResource {
    location: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct TableResource {
    schema: Option<BigQuerySchema>,
    table_constraints: Option<TableConstraints>,
    #[serde(flatten)]
    layout: TableLayout,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TableConstraints {
    primary_key: Option<PrimaryKey>,
}

#[derive(Deserialize)]
struct PrimaryKey {
    columns: Vec<String>,
}

#[derive(Deserialize)]
struct BigQuerySchema {
    fields: Option<Vec<BigQueryField>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct BigQueryField {
    name: String,
    #[serde(rename = "type")]
    type_name: String,
    mode: Option<String>,
    max_length: Option<Value>,
    precision: Option<Value>,
    scale: Option<Value>,
    collation: Option<String>,
    range_element_type: Option<RangeElementType>,
}

#[derive(Deserialize)]
struct RangeElementType {
    #[serde(rename = "type")]
    type_name: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TableListPage {
    tables: Option<Vec<TableListEntry>>,
    next_page_token: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TableListEntry {
    table_reference: BigQueryTableReference,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct BigQueryTableReference {
    table_id: String,
}

#[derive(Deserialize)]
struct QueryResultsPage {
    rows: Option<Vec<BigQueryRow>>,
}

#[derive(Deserialize)]
struct BigQueryRow {
    #[serde(rename = "f")]
    cells: Vec<BigQueryCell>,
}

#[derive(Deserialize)]
struct BigQueryCell {
    #[serde(rename = "v", default)]
    value: Value,
}

impl BigQuerySession {
    pub(super) fn from_config(
        config: &BigQueryConfig,
        origin: &ConnectionOrigin,
        context: &Arc<RunContext>,
    ) -> Result<Self> {
        Ok(Self {
            client: BigQueryClient::new(config, origin, context)?,
            default_dataset: config.dataset.clone(),
        })
    }

    /// Returns whether the dataset in `name` exists. Later jobs run in its location, as BigQuery requires.
    fn select_dataset(&self, name: &TableName) -> Result<bool> {
        let Some(dataset) = self
            .client
            .get_resource::<DatasetResource>(&[&name.0[0], "datasets", &name.0[1]], &[])?
        else {
            return Ok(false);
        };
        if let Some(location) = dataset.location {
            self.client.set_location(location);
        }
        Ok(true)
    }

    /// A table that does not exist has no fields and no layout.
    fn fetch_table(&self, table: &TableName) -> Result<TableResource> {
        let segments = [&table.0[0], "datasets", &table.0[1], "tables", table.name()];
        Ok(self
            .client
            .get_resource(&segments, &[])?
            .unwrap_or_default())
    }

    /// The layout of the table that `plan` creates. BigQuery replaces a table only by one of the same layout.
    fn resolve_new_layout(&self, plan: &LoadPlan) -> Result<TableLayout> {
        let SchemaChange::Create {
            columns,
            replaces_table,
            ..
        } = &plan.schema_change
        else {
            return Ok(TableLayout::default());
        };
        let (layout, hint) = if *replaces_table && !plan.drops_table {
            (
                self.fetch_table(&plan.table)?.layout,
                "keep the table's columns in the result, or set drop_table",
            )
        } else {
            (
                TableLayout::from_plan(plan),
                "name a column of the result in load_options",
            )
        };
        let reason = match layout.build_clauses(columns) {
            Err(name) if !columns.is_empty() => format!(
                "is partitioned or clustered by {name:?}, and the result has no such column of a suitable type"
            ),
            _ if layout.has_ingestion_time() => {
                "is partitioned by ingestion time, and BigQuery cannot create such a table from a query".to_owned()
            }
            _ => return Ok(layout),
        };
        Err(Error::validation_error(format!("{} {reason}", plan.table)).with_hint(hint))
    }

    /// Loads from `source_uri` in GCS, or from the local file at `upload_path`.
    fn run_load_job(
        &self,
        request: &BulkLoadRequest<'_>,
        source_uri: Option<String>,
        upload_path: Option<&Path>,
    ) -> Result<()> {
        self.execute_statements(request.setup_statements)?;
        let mut configuration = build_load_configuration(request.table, request.load_options);
        if let Some(uri) = source_uri {
            configuration["sourceUris"] = json!([uri]);
        }
        self.client.run_job(
            &json!({"load": configuration}),
            upload_path,
            JobAtomicity::Atomic,
        )?;
        Ok(())
    }
}

impl Session for BigQuerySession {
    fn dialect(&self) -> &dyn Dialect {
        &BigQueryDialect
    }

    fn resolve_table_name(&self, name: &[NamePart]) -> Result<TableName> {
        let levels = [
            ("project", Some(self.client.project().to_owned())),
            ("dataset", self.default_dataset.clone()),
        ];
        let table = qualify_name(name, &levels, |part| part.text.clone())?;
        self.select_dataset(&table)?;
        Ok(table)
    }

    /// BigQuery has no actions, so a statement never has parameters or more than one page of rows.
    fn execute_query(
        &self,
        sql: &str,
        _parameters: &[Value],
        max_rows: usize,
    ) -> Result<QueryResult> {
        let atomicity = if sql.starts_with(BEGIN_TRANSACTION) {
            JobAtomicity::Script
        } else {
            JobAtomicity::Atomic
        };
        let job_id = self.client.run_job(
            &json!({"query": {"query": sql, "useLegacySql": false}}),
            None,
            atomicity,
        )?;
        let mut result = QueryResult::default();
        if sql.starts_with("SELECT") {
            let page: QueryResultsPage = self.client.get_job_resource("queries", &job_id)?;
            for row in page.rows.unwrap_or_default() {
                result.push_row(max_rows, || {
                    row.cells
                        .iter()
                        .map(|cell| format_json_cell(&cell.value))
                        .collect()
                });
            }
        }
        Ok(result)
    }

    fn describe_table(&self, table: &TableName) -> Result<Vec<TableColumn>> {
        let fields = self
            .fetch_table(table)?
            .schema
            .and_then(|schema| schema.fields);
        Ok(fields.into_iter().flatten().map(convert_field).collect())
    }

    fn complete_plan(&self, plan: &mut LoadPlan) -> Result<()> {
        if plan.creates_table() {
            return self.resolve_new_layout(plan).map(drop);
        }
        let table = self.fetch_table(&plan.table)?;
        plan.filter_column = table.layout.find_filter_column();
        if let Some(key) = table
            .table_constraints
            .and_then(|constraints| constraints.primary_key)
        {
            plan.add_unenforced_key(&key.columns);
        }
        Ok(())
    }

    fn find_filter_column(&self, table: &TableName) -> Result<Option<String>> {
        Ok(self.fetch_table(table)?.layout.find_filter_column())
    }

    fn wait_for_load(&self, _table: &TableName, load_id: &str) -> Result<()> {
        self.client
            .wait_for_queries(&BigQueryDialect.quote_literal(load_id))
    }

    fn commit_load(&self, plan: &LoadPlan, staging: Option<&TableName>) -> Result<()> {
        let layout = self.resolve_new_layout(plan)?;
        if let SchemaChange::Create {
            columns,
            replaces_table: true,
            ..
        } = &plan.schema_change
            && plan.drops_table
            && self.fetch_table(&plan.table)?.layout.build_clauses(columns)
                != layout.build_clauses(columns)
        {
            let message = format!(
                "{} gets another layout, so it is missing between a DROP and a rename",
                plan.table
            );
            report_warning(&Diagnostic::new(NON_ATOMIC_REPLACE, message));
            let new_table = plan.table.with_name(&generate_staging_name());
            return self.execute_statements(&plan_swap(
                &BigQueryDialect,
                plan,
                staging,
                &layout,
                new_table,
            ));
        }
        self.execute_statements(&plan_commit(&BigQueryDialect, plan, staging, &layout))
    }

    fn has_schema(&self, schema: &TableName) -> Result<bool> {
        self.select_dataset(schema)
    }

    fn create_schema(&self, schema: &TableName) -> Result<()> {
        let mut dataset =
            json!({"datasetReference": {"projectId": schema.0[0], "datasetId": schema.name()}});
        if let Some(location) = self.client.location() {
            dataset["location"] = location.into();
        }
        self.client
            .create_resource(&[&schema.0[0], "datasets"], &dataset)?;
        self.select_dataset(schema)?;
        Ok(())
    }

    fn list_staging_tables(&self, schema: &TableName) -> Result<Vec<String>> {
        let segments = [&schema.0[0], "datasets", schema.name(), "tables"];
        let mut names = Vec::new();
        let mut page_token: Option<String> = None;
        loop {
            let mut query = vec![("maxResults", "1000")];
            if let Some(token) = &page_token {
                query.push(("pageToken", token));
            }
            let Some(page) = self
                .client
                .get_resource::<TableListPage>(&segments, &query)?
            else {
                return Ok(names);
            };
            names.extend(
                page.tables
                    .into_iter()
                    .flatten()
                    .map(|entry| entry.table_reference.table_id),
            );
            page_token = page.next_page_token.filter(|token| !token.is_empty());
            if page_token.is_none() {
                return Ok(names);
            }
        }
    }

    fn bulk_load(&self, request: &BulkLoadRequest<'_>) -> Result<u64> {
        let file = request.write_parquet()?;
        self.run_load_job(request, None, Some(&file.path))?;
        Ok(file.row_count)
    }

    fn bulk_load_from_store(&self, request: &BulkLoadRequest<'_>, file: &Location) -> Result<()> {
        self.run_load_job(request, Some(file.to_string()), None)
    }
}

fn convert_field(field: BigQueryField) -> TableColumn {
    let parameters = [&field.max_length, &field.precision, &field.scale];
    let parameters: Vec<_> = parameters
        .into_iter()
        .flatten()
        .filter_map(format_json_cell)
        .collect();
    let mut type_name = if field.mode.as_deref() == Some("REPEATED") {
        format!("ARRAY<{}>", field.type_name)
    } else if let Some(element) = &field.range_element_type {
        format!("RANGE<{}>", element.type_name)
    } else if parameters.is_empty() {
        field.type_name
    } else {
        format!("{}({})", field.type_name, parameters.join(","))
    };
    if let Some(collation) = field.collation.filter(|collation| !collation.is_empty()) {
        type_name += &format!(" COLLATE {}", BigQueryDialect.quote_literal(&collation));
    }
    TableColumn {
        name: field.name,
        column_type: BigQueryDialect.parse_type(&type_name),
        type_name,
        is_required: field.mode.as_deref() == Some("REQUIRED"),
    }
}

fn build_load_configuration(table: &TableName, load_options: &Map<String, Value>) -> Value {
    let mut configuration = json!({});
    for (key, value) in load_options {
        // Astro and Google's Python client write `max_bad_records` for the API's `maxBadRecords`.
        let key = key.to_lower_camel_case();
        if !LAYOUT_KEYS.contains(&key.as_str()) {
            configuration[key] = value.clone();
        }
    }
    configuration["destinationTable"] =
        json!({"projectId": table.0[0], "datasetId": table.0[1], "tableId": table.name()});
    configuration["sourceFormat"] = "PARQUET".into();
    configuration["writeDisposition"] = "WRITE_APPEND".into();
    configuration
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn field_type_name_includes_parameters_and_mode() {
        for (field, type_name, is_required) in [
            (
                json!({"name": "c", "type": "STRING", "maxLength": "3", "mode": "REQUIRED"}),
                "STRING(3)",
                true,
            ),
            (
                json!({"name": "c", "type": "NUMERIC", "precision": "6", "scale": 2}),
                "NUMERIC(6,2)",
                false,
            ),
            (
                json!({"name": "c", "type": "INTEGER", "mode": "REPEATED"}),
                "ARRAY<INTEGER>",
                false,
            ),
            (
                json!({"name": "c", "type": "STRING", "collation": "und:ci"}),
                "STRING COLLATE 'und:ci'",
                false,
            ),
            (
                json!({"name": "c", "type": "RANGE", "rangeElementType": {"type": "DATE"}}),
                "RANGE<DATE>",
                false,
            ),
            (
                json!({"name": "c", "type": "DATE", "scale": null}),
                "DATE",
                false,
            ),
        ] {
            let column = convert_field(serde_json::from_value(field).unwrap());
            assert_eq!(
                (column.type_name.as_str(), column.is_required),
                (type_name, is_required)
            );
        }
    }

    #[test]
    fn load_options_are_camel_cased_and_cannot_override_write_disposition() {
        let options = json!({"max_bad_records": 0, "useAvroLogicalTypes": true, "write_disposition": "WRITE_TRUNCATE"});
        let table = TableName(vec!["shop".into(), "raw".into(), "t".into()]);
        let configuration = build_load_configuration(&table, options.as_object().unwrap());
        assert_eq!(configuration["maxBadRecords"], 0);
        assert_eq!(configuration["useAvroLogicalTypes"], true);
        assert_eq!(configuration["writeDisposition"], "WRITE_APPEND");
    }
}
