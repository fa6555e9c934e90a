# docs/deploy.md has a walk-through, and ../example-values.yaml a filled-in set.

image:
  repository: ""   # required: where you pushed the image of deploy/Containerfile
  tag: ""          # default: the chart's appVersion
  digest: ""       # sha256:..., in place of the tag
  pullPolicy: IfNotPresent
  pullSecrets: []  # names

# The policy, as text: --set-file policy=policy.yaml. Its folder also holds ca/ and keys/NAME, so it must say
# `ca: ca`, and names a key as `from: file:keys/NAME`. This one allows nothing.
policy: |
  version: 1
  ca: ca

# Further files for the policy's folder, such as its `upstream.ca` or what it includes. NAME: TEXT
files: {}

# The Secret that holds ca.pem and ca.key of `keymoat ca init`. The chart makes no key and takes none as a value.
caSecret: keymoat-ca

# The real keys, from Secrets in the release's namespace. NAME: {secret: SECRET, key: KEY}
keys: {}

# The namespaces of agent pods. NAMESPACE: {tasks: [TASK...], podSelector: {...}}
# Each must exist. Its pods, or with podSelector those that match, can reach the gateway and nothing else.
# For each task it gets a Secret, RELEASE-token-TASK, which every pod in the namespace can use.
agents: {}

gateway:
  replicas: 2
  workers: 2        # threads in each replica; match them to resources.requests.cpu
  address: 0.0.0.0  # "[::]" where pods have IPv6 first
  port: 3128
  metricsPort: 9464
  drainSeconds: 25  # how long a stopping replica lets its requests finish
  resources:
    requests: {cpu: 500m, memory: 256Mi}
    limits: {memory: 2Gi}
  autoscaling:
    enabled: false
    maxReplicas: 10  # `replicas` is then the least
    cpuPercent: 70
  # NetworkPolicy peers that may read /metrics, such as {namespaceSelector: {matchLabels: {team: monitoring}}}.
  metricsFrom: []
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []

tokens:
  renewHours: 1  # how often new tokens are put in the agents' Secrets; 1, 2, 3, 4, 6, 8 or 12
  ttlHours: 24   # how long each is good for; at least three times that
  # Lets the issuer read the real keys, so that fakes have their prefix and length. For clients that check those.
  shapeFakes: false

# An example of the other way: no gateway, but `keymoat run` in a pod that holds the keys outside its sandbox.
job:
  enabled: false
  namespace: ""  # required: one that exists, and whose Pod Security level is `privileged`
  image: ""      # one with keymoat and your agent; default: `image`
  policy: |      # as above, but with no CA
    version: 1
  keys: {}       # as above, from Secrets in the Job's namespace
  task: default
  command: []
  logVolume: {}  # for the audit log, such as {persistentVolumeClaim: {claimName: logs}}; default: an emptyDir
  resources:     # a pod can't make cgroups, so these stand in for `caps.memory` and `caps.cpus`
    limits: {cpu: "2", memory: 2Gi}
