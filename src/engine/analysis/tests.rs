//! The scope of many forms of SQL, partitioned by `dt`.

use super::*;
use crate::engine::RowOrder;
use crate::engine::open::open_database;
use crate::runtime::RuntimeConfig;

const SOURCE_SQL: &str = "CREATE VIEW src AS FROM (VALUES \
    (DATE '2026-07-01', TIMESTAMP '2026-07-01 10:00', 1, 5, ['a']), \
    (DATE '2026-07-02', TIMESTAMP '2026-07-02 11:00', 2, 7, ['b'])) t(dt, ts, id, cost, tags); \
    CREATE TABLE rates AS SELECT 1 AS id, 2 AS rate; \
    CREATE MACRO total(x) AS sum(x); CREATE MACRO twice(x) AS x * 2; CREATE MACRO ordinal() AS row_number() OVER ()";

fn open_source(directory: &tempfile::TempDir) -> DuckDbConnection {
    let connection = open_database(&RuntimeConfig::default(), directory.path()).unwrap();
    connection.execute_sql(SOURCE_SQL).unwrap();
    connection
}

fn analyze_sql(connection: &DuckDbConnection, view: &SourceView, sql: &str) -> QueryAnalysis {
    let query = QueryConfig {
        steps: Vec::new(),
        sql: sql.to_owned(),
        order: RowOrder::All,
        checks: Vec::new(),
        unique: Vec::new(),
        partition_by: vec!["dt".to_owned()],
        latest_by: None,
    };
    analyze_query(connection, view, &query).unwrap()
}

/// Returns the queries for which `is_expected` is false, each with its analysis.
fn list_mismatches(
    queries: &[&str],
    is_expected: impl Fn(&DuckDbConnection, &QueryAnalysis) -> bool,
) -> Vec<String> {
    let directory = tempfile::tempdir().unwrap();
    let connection = open_source(&directory);
    let mut mismatches = Vec::new();
    for sql in queries {
        let analysis = analyze_sql(&connection, &SourceView::default(), sql);
        if !is_expected(&connection, &analysis) {
            mismatches.push(format!("{sql}: {analysis:?}"));
        }
    }
    mismatches
}

fn count_reached_partitions(connection: &DuckDbConnection, analysis: &QueryAnalysis) -> u64 {
    let sql = format!(
        "SELECT count(DISTINCT dt) FROM ({})",
        analysis.reach_sql.as_ref().unwrap()
    );
    connection.query_counts(&sql).unwrap()[0]
}

#[test]
fn query_is_row_local_when_no_clause_combines_rows() {
    let long_expression = format!("SELECT dt, {} AS n FROM src", ["cost"; 80].join(" + "));
    let queries = [
        "FROM src",
        "SELECT dt, twice(cost), round(cost, 1), array_to_string(tags, ','), list_sum([cost]) FROM src WHERE id > 1 ORDER BY id",
        "WITH a AS (SELECT * FROM src), b AS (SELECT max(rate) AS rate FROM rates) SELECT * FROM a, b",
        "WITH src AS (SELECT dt, id FROM src) FROM src",
        "SELECT * FROM src LEFT JOIN rates USING (id)",
        "SELECT * FROM rates JOIN src USING (id)",
        "SELECT *, (SELECT max(rate) FROM rates) FROM src WHERE id IN (SELECT id FROM rates)",
        "SELECT dt, unnest(tags) FROM src",
        "SELECT dt, tag FROM src, unnest(tags) AS t(tag)",
        "SELECT dt, id FROM src UNION ALL SELECT dt, cost FROM src",
        "UNPIVOT src ON id, cost",
        "SET threads = 1; FROM src",
        &long_expression,
    ];
    let mismatches = list_mismatches(&queries, |_, analysis| {
        analysis.scope == QueryScope::RowLocal
    });
    assert!(mismatches.is_empty(), "{mismatches:#?}");
}

/// Each query has a filter that drops every row, which must not hide the partitions that the rows can affect.
#[test]
fn query_is_within_partition_when_its_groups_decide_the_partition() {
    let queries = [
        "SELECT dt, sum(cost) FROM src GROUP BY ALL HAVING sum(cost) > 99",
        "SELECT CAST(ts AS DATE) AS dt, id, total(cost) FROM src GROUP BY 1, 2 HAVING count(*) > 1",
        "SELECT DISTINCT dt, id FROM src",
        "SELECT DISTINCT ON (dt, id) * FROM src ORDER BY cost",
        "SELECT * FROM src QUALIFY row_number() OVER (PARTITION BY id, DT ORDER BY cost) = 2",
        "SELECT CAST(ts AS DATE) AS dt FROM src QUALIFY rank() OVER (PARTITION BY CAST(ts AS DATE) ORDER BY id) = 2",
        "WITH sums AS (SELECT dt AS day, sum(cost) AS cost FROM src GROUP BY dt) SELECT day AS dt FROM sums WHERE cost > 99",
        "SELECT * FROM (SELECT *, row_number() OVER (PARTITION BY dt) AS n FROM src) WHERE n = 2",
        "SELECT dt, sum(cost * rate) FROM src LEFT JOIN rates USING (id) GROUP BY dt HAVING false",
    ];
    let mismatches = list_mismatches(&queries, |connection, analysis| {
        matches!(analysis.scope, QueryScope::WithinPartition(_))
            && count_reached_partitions(connection, analysis) == 2
    });
    assert!(mismatches.is_empty(), "{mismatches:#?}");
}

#[test]
fn query_is_global_when_a_row_can_affect_another_partition() {
    let queries = [
        "SELECT max(dt) AS dt, id FROM src GROUP BY id",
        "SELECT id, max(dt) AS last, last AS dt FROM src GROUP BY id",
        "SELECT last AS dt FROM (SELECT max(dt) AS last FROM src GROUP BY id)",
        "SELECT dt, sum(cost) FROM src GROUP BY ROLLUP (dt)",
        "SELECT *, sum(cost) OVER () FROM src",
        "SELECT *, ordinal() FROM src",
        "SELECT * FROM src QUALIFY row_number() OVER (PARTITION BY id ORDER BY dt DESC) = 1",
        "SELECT CAST(ts AS DATE) AS dt FROM src QUALIFY row_number() OVER (PARTITION BY dt) = 1",
        "SELECT ts.strftime('%F') AS dt FROM src QUALIFY row_number() OVER (PARTITION BY id) = 1",
        "SELECT * REPLACE (CAST(ts AS DATE) AS dt) FROM src QUALIFY row_number() OVER (PARTITION BY dt) = 1",
        "SELECT DISTINCT ON (id) * FROM src",
        "FROM src LIMIT 1",
        "FROM src USING SAMPLE 1",
        "FROM src WHERE cost > (SELECT avg(cost) FROM src)",
        "WITH a AS (FROM src) SELECT * FROM a JOIN a AS b USING (id)",
        "SELECT * FROM rates LEFT JOIN src USING (id)",
        "SELECT * FROM src POSITIONAL JOIN rates",
        "SELECT dt FROM src UNION SELECT dt FROM src",
        "SELECT dt FROM src UNION ALL SELECT DATE '2026-01-01'",
        "PIVOT src ON id USING sum(cost)",
        "SELECT DATE '2026-01-01' AS dt",
        "FROM query_table('src')",
        "CREATE TABLE t AS FROM src; FROM t",
    ];
    let mismatches = list_mismatches(&queries, |_, analysis| {
        matches!(analysis.scope, QueryScope::Global(_))
    });
    assert!(mismatches.is_empty(), "{mismatches:#?}");
}

#[test]
fn transforms_are_part_of_the_query() {
    let directory = tempfile::tempdir().unwrap();
    let connection = open_source(&directory);
    let mut view = SourceView::default();
    let transform = "SELECT dt AS day, max(ts) AS ts, sum(cost) AS cost FROM src GROUP BY ALL";
    view.push_transform(&connection, transform.to_owned())
        .unwrap();

    let by_group_key = analyze_sql(
        &connection,
        &view,
        "SELECT day AS dt FROM src WHERE cost > 99",
    );
    assert_eq!(count_reached_partitions(&connection, &by_group_key), 2);
    let by_aggregate = analyze_sql(&connection, &view, "SELECT ts AS dt FROM src");
    assert_eq!(by_aggregate.scope, QueryScope::Global("has GROUP BY"));
}

#[test]
fn other_data_and_volatile_functions_are_found() {
    let directory = tempfile::tempdir().unwrap();
    let connection = open_source(&directory);
    let find_flags = |sql| {
        let analysis = analyze_sql(&connection, &SourceView::default(), sql);
        (analysis.reads_other_data, analysis.is_volatile)
    };
    assert_eq!(
        find_flags("SELECT if(id > 0, id, error('x')) FROM src, range(2)"),
        (false, false)
    );
    assert_eq!(
        find_flags("FROM src JOIN read_csv('rates.csv') USING (id)"),
        (true, false)
    );
    assert_eq!(find_flags("SELECT *, random() FROM src"), (false, true));
}

#[test]
fn run_time_function_is_found_only_in_code() {
    assert_eq!(find_run_time_function("SELECT NOW ()"), Some("now"));
    for sql in ["age(day::timestamp)", "AGE(coalesce(a, b))", "day.age()"] {
        assert_eq!(find_run_time_function(sql), Some("age"), "{sql}");
    }
    for sql in ["age(a, b)", "a.age(b)", "age, (a)"] {
        assert_eq!(find_run_time_function(sql), None, "{sql}");
    }
    assert_eq!(
        find_run_time_function("SELECT current_date - 1"),
        Some("current_date")
    );
    assert_eq!(
        find_run_time_function("SELECT today, 'now()', \"current_date\" -- now()"),
        None
    );
}
