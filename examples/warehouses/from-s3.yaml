# Parquet files in S3, to a local file or a table. `make serve` starts MinIO, Postgres and Trino, and prints the variables.
#   tablefile load examples/data/events.csv --dest-file s3://lake/events/january.parquet
#   tablefile load -c examples/warehouses/from-s3.yaml --target postgres_merge --transform purchases
#   tablefile load -c examples/warehouses/from-s3.yaml --target iceberg
#   tablefile action -c examples/warehouses/from-s3.yaml --action spending --action-set 'params=[u3]'
name: events

sources:
  events:
    kind: s3
    path: s3://lake/events/*.parquet
    format: parquet
    fail_on_missing: true

transforms:
  purchases:
    - kind: sql
      sql: SELECT id, user_id, amount FROM <source> WHERE amount > 0

targets:
  download:
    kind: local
    path: out/events.parquet

  postgres_replace:
    kind: postgres
    table: raw.events
    mode: replace
    drop_table: true
    connection: &postgres
      host: 127.0.0.1
      port: ${POSTGRES_PORT}
      user: etl
      password: ${POSTGRES_PASSWORD}
      database: postgres

  postgres_merge:
    kind: postgres
    table: raw.purchases
    mode: merge
    merge_keys: [id]
    connection: *postgres

  iceberg:
    kind: trino
    table: iceberg.raw.events
    mode: append
    connection: &trino
      host: 127.0.0.1
      port: ${TRINO_PORT}
      user: etl

  snowflake:
    kind: snowflake
    table: raw.events
    mode: append
    conn_id: snowflake_default

actions:
  spending:
    kind: trino_query
    connection: *trino
    query: SELECT sum(amount) AS total FROM iceberg.raw.events WHERE user_id = ?
    params: [u1]
