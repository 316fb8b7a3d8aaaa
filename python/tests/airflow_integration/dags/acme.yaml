sources:
  reports: {kind: s3, path: "s3://inbox/acme/*.xlsx", format: xlsx, conn_id: lake}
targets:
  lake: {kind: s3, path: "s3://lake/job/unused.csv", format: csv, mode: replace, conn_id: lake}
transforms:
  count:
    - {kind: sql, sql: "SELECT count(*) AS total FROM <source>"}
