sources:
  both:
    base_path: ${AIRFLOW_HOME}/changes
    paths: [{path: a.csv, target: a}, {path: b.csv, target: b}]
targets:
  a: {path: "${AIRFLOW_HOME}/changes/out-a/"}
  b: {path: "${AIRFLOW_HOME}/changes/out-b/"}
