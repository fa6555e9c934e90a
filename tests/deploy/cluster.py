"""A real etcd and kube-apiserver on the loopback, with RBAC and Pod Security but no controller or node."""

import base64
import contextlib
import json
import ssl
import urllib.error
import urllib.request

from deploy.containers import until
from deploy.machine import DEPLOY, conda_program, new_folder, output_of
from harness.network import TIMEOUT_S
from harness.process import Process

ADDRESS, PORT = "127.0.0.1", 6443
SERVICES = "203.0.113.224/27"
ADMIN_TOKEN = "made-up-admin-token"
CHART, EXAMPLE_VALUES = DEPLOY / "helm/keymoat", DEPLOY / "helm/example-values.yaml"


def helm(*arguments):
    home = new_folder("helm-")
    return Process([conda_program("helm"), *arguments], env={"HOME": str(home)})


def with_values(values):
    """Helm's options for the example's values, and these on top."""
    path = new_folder("values-") / "values.json"
    path.write_text(json.dumps(values))
    return ["--namespace", "keymoat", "--values", EXAMPLE_VALUES, "--values", path]


def path_of(manifest, namespace=None):
    """Where objects of this kind and namespace are listed."""
    version, kind = manifest["apiVersion"], manifest["kind"].lower()
    plural = kind[:-1] + "ies" if kind.endswith("y") else kind + "s"
    namespace = namespace or manifest["metadata"]["namespace"]
    return f"/{'apis' if '/' in version else 'api'}/{version}/namespaces/{namespace}/{plural}"


def pod_of(workload):
    """The Pod that the controller of a Deployment, Job or CronJob would ask for."""
    template = workload["spec"].get("jobTemplate", workload)["spec"]["template"]
    names = {"generateName": "pod-", "namespace": workload["metadata"]["namespace"]}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {**template["metadata"], **names},
            "spec": template["spec"]}


class Cluster(contextlib.ExitStack):
    def __init__(self, authority):
        super().__init__()
        self._authority = authority
        self._folder = new_folder("cluster-")
        self._tls = ssl.create_default_context(cafile=authority.path)

    def start(self):
        folder, leaf = self._folder, self._authority.leaf([ADDRESS])
        signer = folder / "accounts.key"
        output_of("openssl", "genrsa", "-out", signer, "2048")
        (folder / "users.csv").write_text(f"{ADMIN_TOKEN},admin,1,system:masters\n")
        self.callback(Process([conda_program("etcd"), "--data-dir", folder / "etcd"]).kill)
        server = Process([
            conda_program("kube-apiserver"), "--etcd-servers=http://127.0.0.1:2379",
            f"--bind-address={ADDRESS}", f"--secure-port={PORT}", "--advertise-address=203.0.113.2",
            "--endpoint-reconciler-type=none", f"--service-cluster-ip-range={SERVICES}",
            f"--tls-cert-file={leaf}", f"--tls-private-key-file={leaf}",
            f"--token-auth-file={folder}/users.csv", "--authorization-mode=RBAC",
            "--service-account-issuer=https://cluster.example.test", f"--service-account-key-file={signer}",
            f"--service-account-signing-key-file={signer}"])
        self.callback(server.kill)
        until(lambda: self.ask("GET", "/readyz")[0] == 200, server)

    def ask(self, method, path, body=None, token=ADMIN_TOKEN):
        """The status and the text of the answer. Unknown and repeated fields are errors."""
        kind = "merge-patch+json" if method == "PATCH" else "json"
        request = urllib.request.Request(
            f"https://{ADDRESS}:{PORT}{path}{'&' if '?' in path else '?'}fieldValidation=Strict",
            body and json.dumps(body).encode(), method=method,
            headers={"Authorization": f"Bearer {token}", "Content-Type": f"application/{kind}"})
        try:
            with urllib.request.urlopen(request, context=self._tls, timeout=TIMEOUT_S) as answer:
                return answer.status, answer.read().decode()
        except urllib.error.HTTPError as refusal:
            return refusal.code, refusal.read().decode()

    def call(self, method, path, body=None):
        status, text = self.ask(method, path, body)
        assert status in (200, 201), text
        return json.loads(text)

    def try_out(self, manifest, namespace=None):
        """What the server would answer to its creation."""
        return self.ask("POST", path_of(manifest, namespace) + "?dryRun=All", manifest)

    def add_namespace(self, name, level):
        """With this level of Pod Security enforced, and what the controllers would put in it."""
        labels = {"pod-security.kubernetes.io/enforce": level}
        self.call("POST", "/api/v1/namespaces", {"metadata": {"name": name, "labels": labels}})
        self.call("POST", f"/api/v1/namespaces/{name}/serviceaccounts", {"metadata": {"name": "default"}})
        self.call("POST", f"/api/v1/namespaces/{name}/configmaps",
                  {"metadata": {"name": "kube-root-ca.crt"},
                   "data": {"ca.crt": self._authority.path.read_text()}})

    def add_secret(self, namespace, name, texts):
        self.call("POST", f"/api/v1/namespaces/{namespace}/secrets",
                  {"metadata": {"name": name}, "stringData": texts})

    def secret(self, namespace, name):
        data = self.call("GET", f"/api/v1/namespaces/{namespace}/secrets/{name}").get("data", {})
        return {key: base64.b64decode(value).decode() for key, value in data.items()}

    def account_token(self, namespace, name):
        path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{name}/token"
        return self.call("POST", path, {"spec": {}})["status"]["token"]

    def helm(self, *arguments):
        return helm(*arguments, f"--kube-apiserver=https://{ADDRESS}:{PORT}", f"--kube-token={ADMIN_TOKEN}",
                    f"--kube-ca-file={self._authority.path}")
