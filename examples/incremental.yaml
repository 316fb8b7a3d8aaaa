# tablefile load -c examples/incremental.yaml
# A second run finds no new files.
sources:
  acme:
    path: examples/reports/
    state: out/acme.state.json

targets:
  lake:
    path: out/acme/
    partition_by: dt
    mode: append
    compression: zstd

settings:
  sql_file: sql/acme.sql
