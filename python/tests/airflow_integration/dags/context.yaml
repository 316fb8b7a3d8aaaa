sources:
  reports: {path: "s3://inbox/{{ params.client }}/", conn_id: lake}
targets:
  lake: {path: "s3://lake/context/{{ region }}-{{ data_interval_end[:10] }}.jsonl", conn_id: lake}
