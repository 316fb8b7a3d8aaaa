//! Compares the JSON Lines encoder with DuckDB's `COPY … (FORMAT json)`, on random values of every type.

use crate::support::Sandbox;

const SEED: u32 = 1;

/// Each `?` becomes an independent random UBIGINT. Negative zero is excluded: the operator writes it as `0.0`.
const VALUE_TEMPLATES: &[&str] = &[
    "? % 2 = 0",
    "signed(?, 127)::TINYINT",
    "signed(?, 32767)::SMALLINT",
    "signed(?, 2147483647)::INTEGER",
    "(signed(?, 9223372036854775807) >> (? % 64)::INTEGER)::BIGINT",
    "signed(?, 9223372036854775807) * ?",
    "(? % 256)::UTINYINT",
    "(? % 65536)::USMALLINT",
    "(? >> 32)::UINTEGER",
    "?",
    "?::UHUGEINT * ?::UHUGEINT",
    "('1' || ? || ? || ?)::BIGNUM",
    "signed(?, 4503599627370496) * pow(2, signed(?, 1020) - 52)",
    "signed(?, 4503599627370496) * pow(2, signed(?, 80) - 52)",
    "(signed(?, 999) || 'e' || signed(?, 25))::DOUBLE",
    "signed(?, 10000000) / 100",
    "[0, 1e-4, 1e15, 1e21, 1e-6, 1e-7, 5e-324, 1.7976931348623157e308, 999999999999999.9][1 + (? % 9)::INTEGER]::DOUBLE",
    "(signed(?, 8388608) * pow(2, signed(?, 100)))::FLOAT",
    "(signed(?, 9999) / 100)::DECIMAL(4, 2)",
    "(signed(?, 99999999999) / 1000)::DECIMAL(15, 3)",
    "(signed(?, 999999999999999999) || '.' || ? % 1000)::DECIMAL(38, 10)",
    "random_string(?)",
    "'plain ' || ?",
    "DATE '2000-01-01' + signed(?, 20000)::INTEGER",
    "DATE '2000-01-01' + signed(?, 2000000000 >> (? % 12)::INTEGER)::INTEGER",
    "['infinity', '-infinity'][1 + (? % 2)::INTEGER]::DATE",
    "['infinity', '-infinity'][1 + (? % 2)::INTEGER]::TIMESTAMP",
    "random_timestamp(?, ?)",
    "make_timestamp(signed(?, 9000000000000000000)::BIGINT)",
    "random_timestamp(?, ?)::TIMESTAMP_S",
    "random_timestamp(?, ?)::TIMESTAMP_MS",
    "make_timestamp_ns(signed(?, 9000000000000000000)::BIGINT)",
    "random_timestamp(?, ?)::TIMESTAMPTZ",
    "random_timestamp(?, ?)::TIME",
    "(random_timestamp(?, ?)::TIME || '+03')::TIMETZ",
    "to_months(signed(?, 30)::INTEGER) + to_days(signed(?, 40)::INTEGER) + to_microseconds(signed(?, 1e12::BIGINT)::BIGINT)",
    "unhex(md5(?::VARCHAR))",
    "md5(?::VARCHAR)::UUID",
    "['a', 'b\"'][1 + (? % 2)::INTEGER]::ENUM('a', 'b\"')",
    "(? % 256)::UTINYINT::BIT",
    "[random_string(?), NULL, 'NaN .5']",
    "[signed(?, 999) / 7, NULL]::DOUBLE[2]",
    "{'a \"b\"': random_string(?), 'when': random_timestamp(?, ?), 'inner': [{'n': ?}]}",
    "MAP {? % 9: random_string(?), 10: NULL}",
    "union_value(n := ? % 9)::UNION(n UBIGINT, t VARCHAR)",
    "('{\"a\": [1.50, 1e2, \"\\u00e9\", ' || ? || ']}')::JSON",
    "(? % 9)::VARIANT",
    "NULL",
];

const MACROS: &str = "
    CREATE MACRO signed(bits, max_value) AS bits::HUGEINT % (2 * max_value::HUGEINT + 1) - max_value;
    CREATE MACRO random_timestamp(bits, digits) AS make_timestamp(
        signed(bits, 4000000000000000)::BIGINT // (10 ** (digits % 12))::BIGINT * (10 ** (digits % 12))::BIGINT);
    CREATE MACRO random_string(bits) AS array_to_string(list_transform(range((bits % 40)::BIGINT),
        lambda n: chr((hash(bits, n) % [48, 128, 2000, 9000][1 + n % 4] + if(n = 7, 120000, 0))::INTEGER)), '');";

#[test]
fn encoder_matches_duckdb_on_random_rows() {
    let mut salt = 0;
    let mut next_random_sql = || {
        salt += 1;
        format!("hash(i * 1000003 + {salt} * 7919 + {SEED})")
    };
    let mut columns = Vec::new();
    for (index, template) in VALUE_TEMPLATES.iter().enumerate() {
        let mut value = template.to_string();
        while value.contains('?') {
            value = value.replacen('?', &next_random_sql(), 1);
        }
        columns.push(format!(
            "CASE WHEN {} % 9 > 0 THEN [{value}] END[1] AS \"c{index} \"\"é\\\t\"",
            next_random_sql()
        ));
    }
    let query = format!("SELECT {} FROM range(3000) AS rows(i)", columns.join(",\n"));

    let sandbox = Sandbox::with_file("in.csv", "n\n1\n");
    let copy_sql = format!(
        "COPY ({query}) TO '{}' (FORMAT json)",
        sandbox.resolve_path("expected.json").display()
    );
    let config = duckdb::Config::default()
        .enable_autoload_extension(false)
        .unwrap();
    let duckdb = duckdb::Connection::open_in_memory_with_flags(config).unwrap();
    duckdb
        .execute_batch(&format!("SET TimeZone = 'UTC'; {MACROS} {copy_sql}"))
        .unwrap();
    let actual = sandbox
        .load_to_stdout(&["in.csv", "--sql", &format!("{MACROS} {query}")])
        .assert_success()
        .stdout;

    let expected = sandbox.read_file("expected.json");
    assert_eq!(
        [actual.split('\n').count(), expected.split('\n').count()],
        [3001; 2]
    );
    for (actual_field, expected_field) in actual.split(",\"c").zip(expected.split(",\"c")) {
        assert_eq!(actual_field, expected_field);
    }
    assert_eq!(actual.len(), expected.len());
}

#[test]
fn encoder_writes_valid_json_when_duckdb_would_not() {
    let sql = "SELECT 1 / 0 AS a, ['nan'::FLOAT, '-inf'] AS b, {'c': -0.5::DECIMAL(18, 18)} AS c";
    let run = Sandbox::with_file("in.csv", "n\n1\n").load_to_stdout(&["in.csv", "--sql", sql]);
    insta::assert_snapshot!(run, @r#"
    exit 0
    --- stdout
    {"a":null,"b":[null,null],"c":{"c":-0.500000000000000000}}
    --- stderr
    warning: column "a": NaN or infinity is written as null, 1 time
    warning: column "b": NaN or infinity is written as null, 2 times
    info: read 1 row from 1 file (0 skipped, 0 rejected); wrote 1 row
    "#);
}

#[test]
fn tuple_is_written_as_json_array_at_any_depth() {
    let sandbox = Sandbox::with_file("in.csv", "n\n1\n");
    for (value, expected) in [
        ("row(1, 2)", "[1,2]"),
        ("[row(1, 2)]", "[[1,2]]"),
        ("{'a': (1, 2)}", r#"{"a":[1,2]}"#),
        ("MAP {1: row(1, 2)}", r#"{"1":[1,2]}"#),
    ] {
        let sql = format!("SELECT {value} AS pair");
        assert_eq!(
            sandbox
                .load_to_stdout(&["in.csv", "--sql", &sql])
                .assert_success()
                .stdout,
            format!("{{\"pair\":{expected}}}\n")
        );
        let csv = sandbox
            .load_to_stdout(&["in.csv", "--sql", &sql, "--output-format", "csv"])
            .assert_success()
            .stdout;
        assert_eq!(
            csv,
            format!("pair\n\"{}\"\n", expected.replace('"', "\"\""))
        );
    }
}
