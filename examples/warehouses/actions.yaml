# First load the target `lake` of targets.yaml, then run:
#   tablefile action -c examples/warehouses/actions.yaml --action days --action-set 'params=[2026-07-02]'
actions:
  days:
    kind: ducklake_query
    connection: {engine: duckdb, metadata_file: out/lake.ducklake}
    query: SELECT dt, count(*) AS lines FROM raw.acme WHERE dt >= CAST(? AS DATE) GROUP BY dt ORDER BY dt
    params: [2026-07-01]

  sample:
    kind: snowflake_query
    conn_id: snowflake_default
    query: SELECT * FROM raw.acme WHERE dt = %(day)s LIMIT 10
    params: {day: 2026-07-01}

  register:
    kind: trino_iceberg_register
    connection: {host: localhost, port: 8080, user: etl}
    table: iceberg.raw.events
    mode: append
    location: s3://lake/events/
    schema: {id: BIGINT, event_ts: TIMESTAMP(6), payload: VARCHAR}
