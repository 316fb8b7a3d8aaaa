//! Tests of the sink against a fake session.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use serde_json::{Value, json};

use super::fixtures::{build_destination, build_table_columns, build_table_name};
use crate::error::Result;
use crate::runtime::{NoProgress, RunContext, RuntimeConfig};
use crate::sink::traits::Sink;
use crate::sink::warehouse::bulk_load::BulkLoadRequest;
use crate::sink::warehouse::destination::TableDestination;
use crate::sink::warehouse::dialect::Dialect;
use crate::sink::warehouse::load_plan::{TableColumn, TableMode};
use crate::sink::warehouse::query_result::QueryResult;
use crate::sink::warehouse::registry::WarehouseKind;
use crate::sink::warehouse::session::Session;
use crate::sink::warehouse::table_name::{NamePart, TableName};
use crate::sink::warehouse::table_sink::TableSink;

type ColumnDefinitions = &'static [(&'static str, &'static str)];

/// A Postgres session that records its statements, in a database that has no schema.
#[derive(Default)]
struct FakeSession {
    columns: RefCell<ColumnDefinitions>,
    statements: RefCell<Vec<String>>,
}

impl Session for FakeSession {
    fn dialect(&self) -> &dyn Dialect {
        WarehouseKind::Postgres.backend().dialect
    }

    fn resolve_table_name(&self, _name: &[NamePart]) -> Result<TableName> {
        Ok(build_table_name("raw.t"))
    }

    fn execute_query(
        &self,
        sql: &str,
        _parameters: &[Value],
        _max_rows: usize,
    ) -> Result<QueryResult> {
        self.statements.borrow_mut().push(sql.to_owned());
        Ok(QueryResult::default())
    }

    fn begin_load(&self, _table: &TableName) -> Result<bool> {
        self.execute_sql("BEGIN")?;
        Ok(true)
    }

    fn describe_table(&self, _table: &TableName) -> Result<Vec<TableColumn>> {
        Ok(build_table_columns(self.dialect(), &self.columns.borrow()))
    }

    fn has_schema(&self, _schema: &TableName) -> Result<bool> {
        Ok(false)
    }

    fn bulk_load(&self, _request: &BulkLoadRequest<'_>) -> Result<u64> {
        unreachable!("these tests stage no rows")
    }
}

struct SinkFixture {
    sink: TableSink,
    session: Rc<FakeSession>,
    context: Arc<RunContext>,
}

impl SinkFixture {
    fn new(destination: &TableDestination, columns: ColumnDefinitions, dry_run: bool) -> Self {
        let context =
            Arc::new(RunContext::new(RuntimeConfig::default(), Arc::new(NoProgress)).unwrap());
        let session = Rc::new(FakeSession::default());
        session.columns.replace(columns);
        let sink =
            TableSink::from_session(session.clone(), destination, None, dry_run, &context).unwrap();
        Self {
            sink,
            session,
            context,
        }
    }

    /// Stages and publishes an empty result, and returns the executed statements.
    fn publish_empty_result(&self) -> Vec<String> {
        let staged = self.sink.stage_empty(&mut Vec::new()).unwrap();
        assert_eq!(staged.row_count(), 0);
        staged.publish_output(&self.context).unwrap();
        self.session.statements.take()
    }
}

fn build_declared_destination() -> TableDestination {
    let mut destination = build_destination(TableMode::Append);
    destination.columns = serde_json::from_value(json!([{"name": "code", "length": 2}])).unwrap();
    destination
}

#[test]
fn empty_result_creates_table_only_when_columns_are_declared() {
    let undeclared = SinkFixture::new(&build_destination(TableMode::Append), &[], false);
    assert_eq!(undeclared.publish_empty_result(), ["BEGIN"]);

    let declared = SinkFixture::new(&build_declared_destination(), &[], false);
    assert_eq!(
        declared.publish_empty_result(),
        [
            "BEGIN",
            r#"CREATE SCHEMA IF NOT EXISTS "raw""#,
            r#"CREATE TABLE "raw"."t" ("code" varchar(2))"#,
            "COMMIT"
        ]
    );
}

#[test]
fn dry_run_executes_no_statement() {
    let fixture = SinkFixture::new(&build_declared_destination(), &[], true);
    fixture.sink.stage_empty(&mut Vec::new()).unwrap();
    assert!(fixture.session.statements.borrow().is_empty());
}

#[test]
fn table_is_described_again_after_its_lock_is_acquired() {
    let fixture = SinkFixture::new(&build_destination(TableMode::Replace), &[], false);
    assert!(fixture.sink.supports_rollback().unwrap());
    fixture.session.columns.replace(&[("id", "bigint")]);
    assert_eq!(
        fixture.publish_empty_result(),
        ["BEGIN", r#"TRUNCATE "raw"."t""#, "COMMIT"]
    );
}

#[test]
fn text_columns_and_rollback_depend_on_whether_table_is_kept() {
    let columns = &[("id", "bigint"), ("name", "text")];
    let appending = SinkFixture::new(&build_declared_destination(), columns, false);
    assert_eq!(appending.sink.text_columns().unwrap(), ["name", "code"]);
    assert!(!appending.sink.supports_rollback().unwrap());

    let replacing = SinkFixture::new(&build_destination(TableMode::Replace), columns, false);
    assert!(replacing.sink.text_columns().unwrap().is_empty());
    assert!(replacing.sink.supports_rollback().unwrap());
}
