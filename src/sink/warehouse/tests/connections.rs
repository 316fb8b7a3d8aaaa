//! Tests of the three ways to name a database, and of a destination's validation.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::fixtures::build_destination;
use crate::airflow::ConnectionRef;
use crate::error::Result;
use crate::sink::warehouse::connection::{WarehouseConnection, WarehouseTarget};
use crate::sink::warehouse::load_plan::TableMode;
use crate::sink::warehouse::registry::WarehouseKind;
use crate::sink::warehouse::staging_location::StagingConfig;
use crate::sink::warehouse::table_name::NamePart;
use crate::store::Location;

#[derive(Deserialize, JsonSchema)]
struct NoOptions {}

fn parse_target(target: Value) -> Result<WarehouseConnection> {
    let target: WarehouseTarget<NoOptions> = serde_json::from_value(target).unwrap();
    Ok(target.into_parts()?.0)
}

fn parse_airflow(connection: Value, expected_kind: Option<WarehouseKind>) -> WarehouseConnection {
    let reference = ConnectionRef::Inline {
        setting: "dest_connection",
        text: connection.to_string().into(),
    };
    WarehouseConnection::from_airflow(reference, expected_kind)
}

fn format_config(connection: &WarehouseConnection) -> String {
    format!("{:?}", connection.resolve_config().unwrap().config)
}

#[test]
fn url_job_file_and_airflow_give_equal_configs() {
    let from_url = WarehouseConnection::from_url(
        "redshift://etl:hunter2@db:1/dev?connect_timeout=5&iam_role=r",
    )
    .unwrap();
    let from_job_file = parse_target(json!({"kind": "redshift", "connection": {
        "host": "db", "port": 1, "user": "etl", "password": "hunter2", "database": "dev",
        "connect_timeout": 5, "iam_role": "r", "sslmode": "",
    }}))
    .unwrap();
    let from_airflow = parse_airflow(
        json!({
            "conn_type": "redshift", "host": "db", "port": 1, "login": "etl", "password": "hunter2", "schema": "dev",
            "extra": {"connect_timeout": "5", "iam_role": "r", "for_another_client": true},
        }),
        None,
    );
    let expected = format_config(&from_url);
    assert!(
        expected.contains("connect_timeout: Some(5)") && !expected.contains("hunter2"),
        "{expected}"
    );
    for connection in [from_url, from_job_file, from_airflow] {
        assert_eq!(format_config(&connection), expected);
        assert_eq!(connection.to_string(), "Redshift (db:1/dev)");
    }
}

#[test]
fn url_rejects_unknown_keys_and_unsupported_auth() {
    let error = WarehouseConnection::from_url("postgres://db?sslmod=require").unwrap_err();
    assert_eq!(error.hint(), Some("did you mean \"sslmode\"?"));
    for (url, expected) in [
        ("postgres://db?host=other", "unknown key \"host\""),
        ("postgres://db?iam=true", "iam"),
    ] {
        let error = WarehouseConnection::from_url(url).unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
    }
}

#[test]
fn job_file_errors_name_their_setting() {
    for (target, expected) in [
        (json!({"kind": "postgres"}), "connection"),
        (
            json!({"kind": "postgres", "conn_id": "a", "connection": {"host": "db"}}),
            "connection",
        ),
        (
            json!({"kind": "postgres", "connection": {"kind": "trino"}}),
            "connection.kind",
        ),
        (
            json!({"kind": "postgres", "connection": {"port": 70000}}),
            "connection.port",
        ),
        (
            json!({"kind": "postgres", "connection": {"hots": "db"}}),
            "connection.hots",
        ),
    ] {
        assert_eq!(parse_target(target).unwrap_err().setting(), Some(expected));
    }
}

#[test]
fn airflow_connection_must_share_the_expected_protocol() {
    for (connection_type, expected_kind, resolved_kind) in [
        (
            "postgres",
            WarehouseKind::Postgres,
            Some(WarehouseKind::Postgres),
        ),
        (
            "postgres",
            WarehouseKind::Redshift,
            Some(WarehouseKind::Redshift),
        ),
        (
            "redshift",
            WarehouseKind::Postgres,
            Some(WarehouseKind::Redshift),
        ),
        ("postgres", WarehouseKind::Trino, None),
        ("aws", WarehouseKind::Postgres, None),
    ] {
        let connection = parse_airflow(json!({"conn_type": connection_type}), Some(expected_kind));
        assert_eq!(
            connection
                .resolve_config()
                .ok()
                .map(|resolved| resolved.kind),
            resolved_kind
        );
    }
}

#[test]
fn destination_is_validated_against_backend_capabilities() {
    let mut destination = build_destination(TableMode::Append);
    destination.staging = Some(StagingConfig {
        prefix: Location::parse("staging", "s3://bucket/prefix").unwrap(),
        connection: None,
        allows_fallback: false,
    });
    assert_eq!(
        destination.validate().unwrap_err().setting(),
        Some("staging")
    );
    destination
        .load_options
        .insert("statupdate".to_owned(), json!("off"));
    assert_eq!(
        destination.validate().unwrap_err().to_string(),
        "Postgres takes no load_options"
    );

    destination.connection = WarehouseConnection::from_url("redshift://etl@127.0.0.1/dev").unwrap();
    destination.validate().unwrap();
    destination
        .load_options
        .insert("Credentials".to_owned(), json!("x"));
    assert_eq!(
        destination.validate().unwrap_err().setting(),
        Some("load_options")
    );
}

#[test]
fn lock_order_does_not_depend_on_name_qualification() {
    let keys = ["z.a", "b", "a.c"].map(|name| {
        let mut destination = build_destination(TableMode::Append);
        destination.name = NamePart::parse_all(name).unwrap();
        destination.lock_order_key()
    });
    assert!(keys.is_sorted());
}
