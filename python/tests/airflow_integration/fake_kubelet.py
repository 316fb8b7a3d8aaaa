"""A fake node: runs each pod's own command and environment as a local process, and reports the status."""

import base64
import re
import shutil
import subprocess
import tempfile
from pathlib import Path


class FakeKubelet:
    def __init__(self, api, directory):
        self.api = api
        self.directory = directory
        self.pods = []
        self.secrets = []
        self.xcom = ""

    def run_pod(self, pod):
        pod = self.api.read_namespaced_pod(pod.metadata.name, pod.metadata.namespace)
        self.pods.append(pod)
        container = pod.spec.containers[0]
        root = Path(tempfile.mkdtemp(dir=self.directory))
        volumes = {volume.name: volume for volume in pod.spec.volumes}
        for mount in container.volume_mounts:
            directory = root / mount.mount_path.lstrip("/")
            directory.mkdir(parents=True)
            if source := volumes[mount.name].secret:
                for item in source.items:
                    (directory / item.path).write_text(self._read_secret(pod, source.secret_name, item.key))

        env = {}
        for variable in container.env:
            reference = variable.value_from and variable.value_from.secret_key_ref
            env[variable.name] = (
                self._read_secret(pod, reference.name, reference.key)
                if reference
                else expand_variables(variable.value, env)
            )
        # With no container, the mounts are under a temporary directory.
        arguments = [
            f"{root}{argument}" if argument.startswith("/") else expand_variables(argument, env)
            for argument in container.args
        ]
        command = [shutil.which(container.command[0]), *container.command[1:], *arguments]
        completed = subprocess.run(
            command, env=env, cwd=root, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )

        result = root / "airflow/xcom/return.json"
        self.xcom = result.read_text() if result.exists() else "__airflow_xcom_result_empty__"
        terminated = {
            "exitCode": completed.returncode,
            "message": completed.stdout[-2048:] if completed.returncode else None,
        }
        state = {"name": container.name, "image": container.image, "imageID": "", "ready": False, "restartCount": 0}
        status = {
            "phase": "Failed" if completed.returncode else "Succeeded",
            "containerStatuses": [{**state, "state": {"terminated": terminated}}],
        }
        self.api.patch_namespaced_pod_status(pod.metadata.name, pod.metadata.namespace, {"status": status})

    def _read_secret(self, pod, name, key):
        self.secrets.append(self.api.read_namespaced_secret(name, pod.metadata.namespace))
        return base64.b64decode(self.secrets[-1].data[key]).decode()


def expand_variables(text, env):
    """Kubernetes' rule for commands and values: $$ is $, and $(NAME) is an earlier variable."""
    return re.sub(r"\$\$|\$\((\w+)\)", lambda match: env.get(match[1], match[0]) if match[1] else "$", text)
