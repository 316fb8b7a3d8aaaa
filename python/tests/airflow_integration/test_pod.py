"""A real API server validates and stores the pods and Secrets. There is no node, so `FakeKubelet` runs the command."""

import json
import time

import pytest
import servers
from airflow.models.connection import Connection
from airflow.providers.cncf.kubernetes.operators.pod import KubernetesPodOperator
from airflow.providers.cncf.kubernetes.utils.pod_manager import PodManager
from airflow.utils.session import create_session
from dag_runner import FAILURES, DagRun
from fake_kubelet import FakeKubelet
from kubernetes import client, config

from tablefile_cli import TableFileInfrastructureError, TableFileReadError
from tablefile_cli.airflow.compat import AirflowFailException


def grant_rules(admin, namespace, rules):
    rbac = client.RbacAuthorizationV1Api(admin)
    role = {"metadata": {"name": "airflow"}, "rules": [{"apiGroups": [""], **rule} for rule in rules]}
    rbac.create_namespaced_role(namespace, role)
    binding = {
        "metadata": {"name": "airflow"},
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "airflow"},
        "subjects": [{"kind": "User", "name": "airflow"}],
    }
    rbac.create_namespaced_role_binding(namespace, binding)
    # The authorizer applies a role some time after it is stored.
    access_review = {
        "user": "airflow",
        "resourceAttributes": {"namespace": namespace, "verb": "create", "resource": "pods"},
    }
    deadline = time.monotonic() + servers.STARTUP_TIMEOUT_SECONDS
    while not client.AuthorizationV1Api(admin).create_subject_access_review({"spec": access_review}).status.allowed:
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture(name="kubelet", scope="module")
def start_kubelet(tmp_path_factory):
    directory = tmp_path_factory.mktemp("kubernetes")
    with servers.start_kubernetes(directory) as (admin_config, airflow_config), pytest.MonkeyPatch.context() as patch:
        admin = config.new_client_from_config(admin_config)
        kubelet = FakeKubelet(client.CoreV1Api(admin), directory)
        kubelet.api.create_namespace({"metadata": {"name": "pods-only"}})
        pods = {"resources": ["pods", "events"], "verbs": ["*"]}
        grant_rules(admin, "pods-only", [pods])
        grant_rules(admin, "default", [pods, {"resources": ["secrets"], "verbs": ["create"]}])
        with create_session() as session:
            extra = {"kube_config_path": airflow_config}
            session.add(Connection(conn_id="kubernetes_default", conn_type="kubernetes", extra=json.dumps(extra)))

        # These are the calls that need a node.
        patch.setattr(KubernetesPodOperator, "await_pod_start", lambda _, pod: kubelet.run_pod(pod))
        patch.setattr(PodManager, "fetch_requested_container_logs", lambda *_, **__: [])
        patch.setattr(PodManager, "await_xcom_sidecar_container_start", lambda *_, **__: None)
        patch.setattr(PodManager, "extract_xcom", lambda *_, **__: kubelet.xcom)
        yield kubelet


def test_pod_example_writes_partitions(kubelet, check_acme, read_task_log):
    run = DagRun("tablefile_pod")
    assert run.task_states == {"parse": "success"}
    check_acme(run.get_xcom("parse"), "pod/acme")

    pod, secret = kubelet.pods[-1], kubelet.secrets[-1]
    container, sidecar = pod.spec.containers
    assert container.command + container.args == ["tablefile", "load", "--xcom-file", "/airflow/xcom/return.json"]
    assert container.security_context.read_only_root_filesystem and container.security_context.run_as_non_root
    assert {mount.mount_path for mount in container.volume_mounts} == {"/airflow/xcom", "/tmp"}
    assert sidecar.name == "airflow-xcom-sidecar"
    assert list(secret.data) == ["AIRFLOW_CONN_LAKE"]
    assert [owner.uid for owner in secret.metadata.owner_references] == [pod.metadata.uid]
    visible_text = f"{pod} {run.rendered_fields} {read_task_log()}"
    assert servers.ACCESS_KEY not in visible_text and servers.SECRET_KEY not in visible_text


@pytest.fixture(name="cases", scope="module")
def run_pod_cases(kubelet):
    return DagRun("pod_cases")


def test_job_is_escaped_from_kubernetes_variable_expansion(cases, store):
    assert store.read_rows("dollars/") == {"s3://lake/dollars/data.json": [{"text": "$(AIRFLOW_CTX_DAG_ID) $$"}]}


def test_large_job_is_passed_as_file(cases, store):
    assert store.read_rows("long/") == {"s3://lake/long/data.json": [{"n": 200_000}]}


def test_pod_operator_supports_mapping(cases, store):
    paths = sorted(xcom["partitions"][0]["path"] for xcom in cases.get_xcoms("mapped"))
    assert paths == list(store.read_rows("pods/")) == ["s3://lake/pods/a.json", "s3://lake/pods/b.json"]


def test_exit_code_determines_task_state(cases):
    assert (cases.task_states["empty"], cases.task_states["unreadable"]) == ("skipped", "failed")
    assert isinstance(FAILURES["unreadable"], TableFileReadError) and "Absent" in str(FAILURES["unreadable"])


def test_only_late_file_is_retried(cases):
    assert isinstance(FAILURES["unreadable"], AirflowFailException) and "details" not in str(FAILURES["unreadable"])
    assert FAILURES["late"].kind == "missing_input" and not isinstance(FAILURES["late"], AirflowFailException)


def test_pod_is_deleted_when_secret_creation_is_forbidden(cases, kubelet):
    assert isinstance(FAILURES["no_rights"], TableFileInfrastructureError) and "403" in str(FAILURES["no_rights"])
    assert kubelet.api.list_namespaced_pod("pods-only").items == []
