//! Parquet, Avro, log, JSON and compressed input.

use apache_avro::types::Value as Avro;
use serde_json::json;

use crate::support::{Sandbox, build_zip, compress_gzip};

const SEED_CSV: &str = "n\n1\n";

/// Writes a query's result as Parquet.
fn write_parquet(sandbox: &Sandbox, name: &str, sql: &str) {
    sandbox
        .write_file("seed.csv", SEED_CSV)
        .run_cli(&[
            "load",
            "seed.csv",
            "--sql",
            sql,
            "--dest-file",
            "generated.parquet",
        ])
        .assert_success();
    sandbox.write_file(
        name,
        std::fs::read(sandbox.resolve_path("generated.parquet")).unwrap(),
    );
}

#[test]
fn parquet_round_trips_every_value() {
    let sql = "SELECT 170141183460469231731687303715884105::HUGEINT AS huge, 1.10::DECIMAL(20,2) AS exact, 'é\"' AS \"a b\", \
               DATE '2026-07-01' AS day, TIMESTAMP_NS '2026-07-01 10:00:00.123456789' AS at, [{'a': 1}, NULL] AS list, NULL::INT AS missing";
    let sandbox = Sandbox::new();
    write_parquet(&sandbox, "a[1]*.parquet", sql);
    assert_eq!(
        sandbox
            .load_to_stdout(&["a[1]*.parquet"])
            .assert_success()
            .stdout,
        sandbox
            .load_to_stdout(&["seed.csv", "--sql", sql])
            .assert_success()
            .stdout
    );
    let flat_sql = "SELECT i::INT AS n, i % 2 = 0 AS even, (i / 4)::FLOAT AS f, nullif(i % 9, 0)::VARCHAR AS text, DATE '2026-07-01' + (i % 9)::INT AS day, \
                TIMESTAMP '2026-07-01 10:00:00.5' AS at, typeof(n) || typeof(f) AS types FROM range(130000) t(i)";
    write_parquet(&sandbox, "flat.parquet", flat_sql);
    let read_back = sandbox.load_to_stdout(&[
        "flat.parquet",
        "--sql",
        "SELECT * REPLACE (typeof(n) || typeof(f) AS types) FROM src",
    ]);
    assert!(
        read_back.assert_success().stdout
            == sandbox
                .load_to_stdout(&["seed.csv", "--sql", flat_sql])
                .assert_success()
                .stdout
    );
    let lossy_args = [
        "load",
        "seed.csv",
        "--sql",
        "SELECT INTERVAL 1 MICROSECOND AS span",
        "--dest-file",
        "x.parquet",
    ];
    sandbox
        .run_cli(&lossy_args)
        .assert_failure(4, &["millisecond", "span"]);
}

#[test]
fn parquet_files_require_matching_schemas() {
    let sandbox = Sandbox::new();
    write_parquet(
        &sandbox,
        "in/day=2026-07-01/code=007/a.parquet",
        "SELECT 1 AS id, 'x' AS name",
    );
    write_parquet(
        &sandbox,
        "in/day=2026-07-02/code=010/b.parquet",
        "SELECT 'y' AS NAME, 2 AS id",
    );
    write_parquet(
        &sandbox,
        "in/day=2026-07-03/code=011/empty.parquet",
        "SELECT 1.5 AS other WHERE false",
    );
    let read_input =
        |options: &str| sandbox.load_to_stdout(&["in", "--recursive", "--read-options", options]);
    assert_eq!(
        read_input("{}").parse_rows(),
        [json!({"id": 1, "name": "x"}), json!({"id": 2, "name": "y"})]
    );
    assert_eq!(
        read_input(r#"{"columns": ["code", "day", "id"], "hive_partitioning": true}"#).parse_rows()
            [1],
        json!({"code": "010", "day": "2026-07-02", "id": 2})
    );
    let origin = &read_input(r#"{"row_origin": true}"#).parse_rows()[1];
    assert_eq!(
        (&origin["_file"], &origin["_row"]),
        (&json!("in/day=2026-07-02/code=010/b.parquet"), &json!(1))
    );
    read_input(r#"{"columns": ["nme"]}"#).assert_failure(3, &["did you mean \"name\""]);
    read_input(r#"{"skip": 1}"#).assert_failure(3, &["skip does not apply to parquet"]);

    write_parquet(
        &sandbox,
        "in/z.parquet",
        "SELECT 2.5::DOUBLE AS id, 'z' AS name",
    );
    read_input("{}").assert_failure(3, &["z.parquet", "\"id\" DOUBLE", "union_by_name"]);
    assert_eq!(
        read_input(r#"{"union_by_name": true}"#).parse_rows()[2]["id"],
        2.5
    );
    sandbox.write_file(
        "in/z.parquet",
        &std::fs::read(sandbox.resolve_path("generated.parquet")).unwrap()[..60],
    );
    read_input("{}").assert_failure(3, &["z.parquet", "truncated"]);
}

#[test]
fn avro_keeps_declared_types() {
    let build_field = |name: &str, data_type| json!({"name": name, "type": data_type});
    let build_logical_type = |base: &str, name: &str| json!({"type": base, "logicalType": name});
    let fields = [
        (
            build_field("code", json!("string")),
            Avro::String("2026-07-01".into()),
        ),
        (
            build_field("id", json!(["null", "long"])),
            Avro::Union(1, Box::new(Avro::Long(i64::MAX))),
        ),
        (
            build_field("ratio", json!("double")),
            Avro::Double(0.1 + 0.2),
        ),
        (build_field("tiny", json!("float")), Avro::Float(0.5)),
        (
            build_field("day", build_logical_type("int", "date")),
            Avro::Date(20635),
        ),
        (
            build_field("at", build_logical_type("long", "timestamp-millis")),
            Avro::TimestampMillis(1500),
        ),
        (
            build_field(
                "cost",
                json!({"type": "bytes", "logicalType": "decimal", "precision": 20, "scale": 2}),
            ),
            Avro::Decimal(apache_avro::Decimal::new([0xFB]).unwrap()),
        ),
        (
            build_field("raw", json!("bytes")),
            Avro::Bytes(vec![0, b'a', b'"']),
        ),
        (
            build_field("tags", json!({"type": "map", "values": "int"})),
            Avro::Map([("k".to_owned(), Avro::Int(1))].into()),
        ),
        (
            build_field(
                "user",
                json!({"type": "record", "name": "User", "fields": [build_field("roles", json!({"type": "array", "items": "bytes"}))]}),
            ),
            Avro::Record(vec![(
                "roles".into(),
                Avro::Array(vec![Avro::Bytes("a".into())]),
            )]),
        ),
    ];
    let schema = json!({"type": "record", "name": "Row", "fields": fields.iter().map(|pair| &pair.0).collect::<Vec<_>>()});
    let schema = apache_avro::Schema::parse_str(&schema.to_string()).unwrap();
    let mut writer = apache_avro::Writer::new(&schema, Vec::new()).unwrap();
    let record = fields
        .iter()
        .map(|(field, value)| (field["name"].as_str().unwrap().to_owned(), value.clone()));
    writer.append_value(Avro::Record(record.collect())).unwrap();
    let bytes = writer.into_inner().unwrap();

    let sandbox = Sandbox::with_file("rows.avro", &bytes);
    assert_eq!(
        sandbox.load_to_stdout(&["rows.avro", "--sql", "SELECT typeof(code) AS kind, * FROM src", "--read-options", r#"{"flatten": "."}"#]).assert_success().stdout,
        r#"{"kind":"VARCHAR","code":"2026-07-01","id":9223372036854775807,"ratio":0.30000000000000004,"tiny":0.5,"day":"2026-07-01","at":"1970-01-01 00:00:01.5+00","cost":-0.05,"raw":"\\x00a\\x22","tags":{"k":1},"user.roles":["a"]}"#.to_owned() + "\n"
    );
    for truncated_byte_count in [1, 20] {
        sandbox
            .write_file("rows.avro", &bytes[..bytes.len() - truncated_byte_count])
            .load_to_stdout(&["rows.avro"])
            .assert_failure(3, &["rows.avro", "cut off"]);
    }
}

#[test]
fn flatten_and_name_case_reject_name_collisions() {
    let sandbox = Sandbox::with_file(
        "a.json",
        "{\"Id\":1,\"a\":{\"b\":{\"c\":2},\"l\":[1]}}\n{\"Id\":2,\"a_l\":3}\n",
    );
    let read_input = |options: &str| sandbox.load_to_stdout(&["a.json", "--read-options", options]);
    assert_eq!(
        read_input(r#"{"flatten": "__", "name_case": "upper"}"#)
            .assert_success()
            .stdout,
        "{\"ID\":1,\"A__B__C\":2,\"A__L\":[1],\"A_L\":null}\n{\"ID\":2,\"A__B__C\":null,\"A__L\":null,\"A_L\":3}\n"
    );
    read_input(r#"{"flatten": "_"}"#).assert_failure(3, &["\"a\".\"l\" and \"a_l\"", "separator"]);
    for text in ["{\"id\":1,\"ID\":2}", "{\"Я\":1,\"я\":2}"] {
        sandbox.write_file("a.json", text);
        read_input(r#"{"name_case": "lower"}"#).assert_failure(3, &["would both be named"]);
    }
}

#[test]
fn column_oriented_json_is_read_as_rows() {
    let read_input = |text: &str| {
        Sandbox::with_file("a.json", text).load_to_stdout(&[
            "a.json",
            "--read-options",
            r#"{"format": "columns"}"#,
        ])
    };
    let rows = [json!({"a": 1, "b": "x"}), json!({"a": 2, "b": null})];
    assert_eq!(
        read_input("{\"a\": {\"3\": 1, \"10\": 2},\n\"b\": {\"10\": null, \"3\": \"x\"}}")
            .parse_rows(),
        rows
    );
    assert_eq!(
        read_input(r#"{"a": [1, 2], "b": ["x", null]}"#).parse_rows(),
        rows
    );
    assert_eq!(
        read_input(r#"{"a": {"north": 1}}"#).parse_rows(),
        [json!({"index": "north", "a": 1})]
    );
    read_input(r#"{"a": [1, 2], "b": [1]}"#).assert_failure(3, &["\"b\" differs in length"]);
}

#[test]
fn corrupt_parquet_page_is_read_error() {
    let sandbox = Sandbox::new();
    write_parquet(&sandbox, "a.parquet", "SELECT range AS id FROM range(1000)");
    let mut bytes = std::fs::read(sandbox.resolve_path("a.parquet")).unwrap();
    bytes[8..28].fill(0xff);
    sandbox
        .write_file("a.parquet", bytes)
        .load_to_stdout(&["a.parquet"])
        .assert_failure(3, &["a.parquet", "damaged"]);
}

#[test]
fn inputs_are_extracted_from_gzip_zstd_and_zip() {
    let gzip = compress_gzip(b"n\n1\n");
    let sandbox = Sandbox::with_file("in/a.csv.gz", &gzip);
    sandbox.write_file("in/b.csv.zst", zstd::encode_all(&b"n\n2\n"[..], 0).unwrap());
    let inner = build_zip(&[("d.csv", b"n\n4\n")]);
    let members = [
        ("../../c.csv", &b"n\n3\n"[..]),
        ("more.zip", &inner),
        ("readme.txt", b"Hello"),
        ("__MACOSX/c.csv", b"\0"),
    ];
    sandbox.write_file("in/c.zip", build_zip(&members));
    let rows = sandbox
        .load_to_stdout(&["in", "--filename-pattern", r"\.csv"])
        .parse_table();
    assert_eq!(rows, json!([["n"], [1], [2], [3], [4]]));
    assert_eq!(
        (
            sandbox.resolve_path("").read_dir().unwrap().count(),
            sandbox.count_temp_files()
        ),
        (1, 0)
    );

    sandbox
        .write_file("truncated.csv.gz", &gzip[..gzip.len() - 6])
        .load_to_stdout(&["truncated.csv.gz"])
        .assert_failure(3, &["truncated.csv.gz", "cut off"]);
    let build_nested_zip = |depth| {
        (0..depth).fold(b"n\n1\n".to_vec(), |inner, _| {
            build_zip(&[("inner", &inner)])
        })
    };
    sandbox
        .write_file("deep.zip", build_nested_zip(4))
        .load_to_stdout(&["deep.zip"])
        .assert_success();
    sandbox
        .write_file("deep.zip", build_nested_zip(5))
        .load_to_stdout(&["deep.zip"])
        .assert_failure(3, &["more than 4 archives"]);
}

#[test]
fn nested_json_round_trips_across_batches_on_one_thread() {
    let build_record = |n: i32| {
        let tags: Vec<_> = (0..n % 4)
            .map(|k| json!({"k": k, "v": (k != 1).then(|| vec![n.to_string()])}))
            .collect();
        json!({"n": n, "tags": (n % 7 > 0).then_some(tags), "at": (n % 5 > 0).then(|| json!({"day": "2026-07-01", "ok": n % 2 == 0}))})
    };
    let records: Vec<_> = (0..9000).map(build_record).collect();
    let sandbox = Sandbox::with_file("in.json", json!(records).to_string());
    assert!(
        sandbox
            .load_to_stdout(&["in.json", "--threads", "1"])
            .parse_rows()
            == records
    );
}

#[test]
fn json_list_is_cast_whether_or_not_reader_splits_it() {
    let record = json!({"ids": ["00000000-0000-0000-0000-000000000001"], "levels": ["INFO"]});
    let options = json!({"types": {"ids": "UUID[]", "levels": "ENUM('INFO','WARN')[]"}});
    let run = Sandbox::with_file("in.json", record.to_string())
        .load_with_read_options("in.json", &options);
    assert_eq!(run.parse_result(), record);
}

#[test]
fn deeply_nested_json_is_written_unchanged() {
    let line = format!("{}1{}\n", "{\"a\":[".repeat(100), "]}".repeat(100));
    let run =
        Sandbox::with_file("in.json", &line).load_to_stdout(&["in.json", "--limit", "nesting=200"]);
    assert_eq!(run.assert_success().stdout, line);
}
