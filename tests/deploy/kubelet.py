"""Does a node's part for a Pod that the API server has admitted: its volumes, variables and containers."""

import os
import re
import tempfile
from pathlib import Path

from deploy import cluster as api
from deploy.containers import FIRST_MAPPED_ID, Container
from deploy.machine import new_folder


def _publish(volume, files, mode, owner):
    """In a Secret's layout: each name is a link into ..data, itself a link that is swapped in one step."""
    generation = Path(tempfile.mkdtemp(prefix="..", dir=volume))
    for name, text in files.items():
        (generation / name).parent.mkdir(exist_ok=True)
        (generation / name).write_text(text)
    for path in (generation, *generation.rglob("*")):
        os.chown(path, *owner)
        path.chmod(0o755 if path.is_dir() else mode)
    old = (volume / "..data").resolve()
    (volume / "..data_tmp").symlink_to(generation.name)
    (volume / "..data_tmp").rename(volume / "..data")
    for entry in generation.iterdir():
        if not (volume / entry.name).is_symlink():
            (volume / entry.name).symlink_to(f"..data/{entry.name}")
    if old.name != "..data":
        for path in (*sorted(old.rglob("*"), reverse=True), old):
            path.rmdir() if path.is_dir() else path.unlink()


def _items(source, data):
    if "items" not in source:
        return data
    return {item["path"]: data[item["key"]] for item in source["items"]
            if item["key"] in data or not source.get("optional")}


class Pod:
    """Keeps the variables of its time, however often it is started. `volumes` has the folders, by name."""

    def __init__(self, cluster, runtime, manifest):
        self._cluster, self._runtime = cluster, runtime
        admitted = cluster.call("POST", api.path_of(manifest), manifest)
        self._namespace, self.spec = admitted["metadata"]["namespace"], admitted["spec"]
        self._first_id = 0 if self.spec.get("hostUsers", True) else FIRST_MAPPED_ID
        self.volumes = {volume["name"]: new_folder("volume-") for volume in self.spec["volumes"]}
        self.refresh_volumes()
        self._env = {each["name"]: self._variables(each)
                     for each in self.spec.get("initContainers", []) + self.spec["containers"]}

    def refresh_volumes(self):
        owner = self._first_id, self._first_id + self.spec["securityContext"].get("fsGroup", 0)
        for volume in self.spec["volumes"]:
            folder = self.volumes[volume["name"]]
            [(kind, source)] = (member for member in volume.items() if member[0] != "name")
            os.chown(folder, *owner)
            if kind == "emptyDir":
                folder.chmod(0o777)
            else:
                _publish(folder, self._files(kind, source), source["defaultMode"], owner)

    def start(self):
        """Runs the init containers, and starts the one other. If an init container fails, gives that."""
        for container in self.spec.get("initContainers", []):
            process = self._runtime.start(self._translate(container))
            if process.wait().status != 0:
                return process
        [container] = self.spec["containers"]
        return self._runtime.start(self._translate(container))

    def _files(self, kind, source):
        if kind == "projected":
            return {name: text for each in source["sources"] for member in each.items()
                    for name, text in self._files(*member).items()}
        if kind == "secret":
            return _items(source, self._cluster.secret(self._namespace,
                                                       source.get("secretName") or source["name"]))
        if kind == "configMap":
            return _items(source, self._get(f"configmaps/{source['name']}")["data"])
        if kind == "serviceAccountToken":
            return {source["path"]: self._cluster.account_token(self._namespace,
                                                                self.spec["serviceAccountName"])}
        assert kind == "downwardAPI", kind
        return {"namespace": self._namespace}

    def _get(self, path):
        return self._cluster.call("GET", f"/api/v1/namespaces/{self._namespace}/{path}")

    def _variables(self, container):
        env = {"KUBERNETES_SERVICE_HOST": api.ADDRESS, "KUBERNETES_SERVICE_PORT": str(api.PORT)}
        for service in self._get("services")["items"] if self.spec["enableServiceLinks"] else []:
            name = service["metadata"]["name"].upper().replace("-", "_")
            env[f"{name}_SERVICE_HOST"] = service["spec"]["clusterIP"]
        for source in container.get("envFrom", []):
            env.update(self._cluster.secret(self._namespace, source["secretRef"]["name"]))
        return {**env, **{each["name"]: each["value"] for each in container.get("env", [])}}

    def _translate(self, container):
        security = {**self.spec["securityContext"], **container["securityContext"]}
        assert security["capabilities"] == {"drop": ["ALL"]} and not security["allowPrivilegeEscalation"]
        env = self._env[container["name"]]
        argv = [re.sub(r"\$\((\w+)\)", lambda found: env.get(found[1], found[0]), word)
                for word in container["command"] + container.get("args", [])]
        mounts = {mount["mountPath"]: (self.volumes[mount["name"]], mount.get("readOnly", False))
                  for mount in container["volumeMounts"]}
        return Container(argv, env, security["runAsUser"], security["runAsGroup"], mounts,
                         folder=container.get("workingDir", "/"),
                         groups=[security["fsGroup"]] if "fsGroup" in security else [],
                         is_read_only=security.get("readOnlyRootFilesystem", False),
                         has_filter=security["seccompProfile"]["type"] != "Unconfined",
                         has_masked_proc=security.get("procMount") != "Unmasked",
                         has_user_namespace=self._first_id != 0)
