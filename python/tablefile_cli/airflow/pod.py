"""The operator that runs the binary in a Kubernetes pod."""

import json
import uuid
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from airflow.providers.cncf.kubernetes.operators.pod import KubernetesPodOperator
from kubernetes.client import ApiException
from kubernetes.client import models as k8s

from ..errors import NOTHING_TO_DO_EXIT_CODE, TableFileInfrastructureError, create_exit_error
from ..process import serialize_params
from . import connections, templates
from .base_operator import JOB_KEYS, BaseJobOperator
from .compat import AirflowException, AirflowSkipException, context_to_airflow_vars
from .failures import UNKNOWN_KIND, convert_task_errors

XCOM_FILE = "/airflow/xcom/return.json"
JOB_DIRECTORY = "/run/tablefile"
JOB_FILE = "params.json"
# Linux cannot start a process with a variable of over 128 KiB.
MAX_JOB_VARIABLE_BYTES = 100_000
SECRET_ANNOTATION = "tablefile/secret"


class TableFilePodOperator(BaseJobOperator, KubernetesPodOperator):
    """Runs a job in `image`, and pushes its result as a dict.

    Connections, and a job too long for a variable, are passed in a Secret that is deleted with its owner pod.
    With `forward_connections=False`, the pod must have its own `AIRFLOW_CONN_*` variables.
    """

    template_fields: Sequence[str] = (*BaseJobOperator.template_fields, *KubernetesPodOperator.template_fields)

    _job_json = ""
    _secret_data: Mapping[str, str] = {}

    def __init__(
        self,
        *,
        forward_connections: bool = True,
        do_xcom_push: bool = True,
        skip_on_exit_code: Any = NOTHING_TO_DO_EXIT_CODE,
        # The spec holds the rendered SQL.
        log_pod_spec_on_failure: bool = False,
        termination_message_policy: str = "FallbackToLogsOnError",
        **kwargs: Any,
    ) -> None:
        super().__init__(
            cmds=["tablefile"],
            do_xcom_push=do_xcom_push,
            skip_on_exit_code=skip_on_exit_code,
            log_pod_spec_on_failure=log_pod_spec_on_failure,
            termination_message_policy=termination_message_policy,
            **kwargs,
        )
        self.forward_connections = forward_connections

    def execute(self, context: Any) -> Any:
        with convert_task_errors(JOB_KEYS):
            return self._record_result(context, self._run_pod(context))

    def _run_pod(self, context: Any) -> Any:
        keys = self._build_job_keys(context)
        secrets: dict[str, str] = {}
        if self.forward_connections:
            keys, secrets = connections.resolve_connections(keys, self.log)
        self._job_json = serialize_params(keys)
        self._secret_data = (
            {**secrets, JOB_FILE: self._job_json} if len(self._job_json) > MAX_JOB_VARIABLE_BYTES else secrets
        )
        try:
            return super().execute(context)
        finally:
            # Callbacks and lineage listeners receive the operator.
            self._job_json = ""
            self._secret_data = {}

    def build_pod_request_obj(self, context: Any = None, **kwargs: Any) -> k8s.V1Pod:
        pod = super().build_pod_request_obj(context, **kwargs)
        container = pod.spec.containers[0]
        container.args = [self._subcommand, *(container.args or [])]
        if self.do_xcom_push:
            container.args = [*container.args, "--xcom-file", XCOM_FILE]
        variables = {"TABLEFILE_ERROR_DETAILS": "1"}
        if context:
            variables |= context_to_airflow_vars(context, in_env_var_format=True)
            variables |= templates.build_fallback_date_env(context)
        secret = f"tablefile-{uuid.uuid4().hex}"
        if self._secret_data:
            pod.metadata.annotations = {**(pod.metadata.annotations or {}), SECRET_ANNOTATION: secret}
        if JOB_FILE in self._secret_data:
            source = k8s.V1SecretVolumeSource(secret_name=secret, items=[k8s.V1KeyToPath(key=JOB_FILE, path=JOB_FILE)])
            _mount_volume(pod, k8s.V1Volume(name="tablefile-job", secret=source), JOB_DIRECTORY)
            container.args = [*container.args, "--params", f"{JOB_DIRECTORY}/{JOB_FILE}"]
        else:
            variables["TABLEFILE_PARAMS"] = self._job_json
        container.env = [
            *(container.env or []),
            # Kubernetes would expand $(NAME) in a value.
            *(k8s.V1EnvVar(name=name, value=value.replace("$", "$$")) for name, value in variables.items()),
            *(_create_secret_variable(secret, name) for name in self._secret_data if name != JOB_FILE),
        ]
        _mount_volume(pod, k8s.V1Volume(name="tablefile-tmp", empty_dir=k8s.V1EmptyDirVolumeSource()), "/tmp")
        container.security_context = container.security_context or k8s.V1SecurityContext(
            run_as_non_root=True,
            read_only_root_filesystem=True,
            allow_privilege_escalation=False,
            capabilities=k8s.V1Capabilities(drop=["ALL"]),
        )
        return pod

    def get_or_create_pod(self, pod_request_obj: k8s.V1Pod, context: Any) -> k8s.V1Pod:
        # The pod comes first and waits for its Secret, so that no crash can leave a Secret without an owner.
        pod = super().get_or_create_pod(pod_request_obj=pod_request_obj, context=context)
        if name := (pod.metadata.annotations or {}).get(SECRET_ANNOTATION):
            self._create_secret(name, self.pod_manager.read_pod(pod))
        return pod

    def cleanup(self, pod: k8s.V1Pod, remote_pod: k8s.V1Pod, *args: Any, **kwargs: Any) -> None:
        try:
            super().cleanup(pod, remote_pod, *args, **kwargs)
        except AirflowSkipException:
            raise
        except AirflowException as pod_error:
            statuses = remote_pod.status.container_statuses or []
            terminated = next(
                (s.state.terminated for s in statuses if s.name == self.base_container_name and s.state), None
            )
            if not terminated or not terminated.exit_code:
                raise
            # The message is the end of the log, where only the binary's own labels start a line.
            log, _, details = f"\n{terminated.message or ''}".partition("\ndetails: ")
            _, _, error = log.rpartition("\nerror: ")
            message = error.strip() or terminated.reason or ""
            # An older image prints no details, so its error may be that of a late file.
            attributes = json.loads(details.splitlines()[0]) if details else {"kind": UNKNOWN_KIND}
            raise create_exit_error(terminated.exit_code, message, attributes) from pod_error

    def _create_secret(self, name: str, pod: k8s.V1Pod) -> None:
        owner = k8s.V1OwnerReference(api_version="v1", kind="Pod", name=pod.metadata.name, uid=pod.metadata.uid)
        metadata = k8s.V1ObjectMeta(name=name, owner_references=[owner])
        secret = k8s.V1Secret(metadata=metadata, string_data=dict(self._secret_data), immutable=True)
        try:
            self.client.create_namespaced_secret(pod.metadata.namespace, secret)
        except ApiException as api_error:
            # A reattached pod of an earlier try has its Secret already.
            if api_error.status == HTTPStatus.CONFLICT:
                return
            self.pod_manager.delete_pod(pod)
            raise TableFileInfrastructureError(
                f"the pod's Secret cannot be created in {pod.metadata.namespace!r}: "
                f"{api_error.status} {api_error.reason}. "
                "Airflow needs the right to create secrets there, unless forward_connections is False, "
                "and the job must be under 1 MiB"
            ) from None


def _create_secret_variable(secret: str, name: str) -> k8s.V1EnvVar:
    source = k8s.V1EnvVarSource(secret_key_ref=k8s.V1SecretKeySelector(name=secret, key=name))
    return k8s.V1EnvVar(name=name, value_from=source)


def _mount_volume(pod: k8s.V1Pod, volume: k8s.V1Volume, path: str) -> None:
    """Mounts a volume in the binary's container, unless the DAG has put its own there."""
    container = pod.spec.containers[0]
    mounts = container.volume_mounts or []
    if all(mount.mount_path != path for mount in mounts):
        container.volume_mounts = [*mounts, k8s.V1VolumeMount(name=volume.name, mount_path=path)]
        pod.spec.volumes = [*(pod.spec.volumes or []), volume]
