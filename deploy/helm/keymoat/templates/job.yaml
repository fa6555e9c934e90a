{{- if .Values.job.enabled }}
{{- $job := .Values.job }}
{{- $namespace := required "job.namespace must name the example Job's namespace" $job.namespace }}
{{- if hasKey .Values.agents $namespace }}
{{- fail "job.namespace can't be one of agents: the Job's real keys would be in their reach" }}
{{- end }}
{{- if not $job.command }}{{ fail "job.command must say what to run in the sandbox" }}{{ end }}
{{- $policy := print (include "keymoat.name" .) "-job" }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "keymoat.metadata" (list . "job" "-job" $namespace) | nindent 2 }}
data:
  policy.yaml: {{ toJson $job.policy }}
---
apiVersion: batch/v1
kind: Job
{{- /* A Job's pod can't be changed, so changed values make a new Job. */}}
{{- $suffix := list $job .Values.image .Chart.Version .Chart.AppVersion | toJson | sha256sum | trunc 8 | print "-job-" }}
metadata: {{- include "keymoat.metadata" (list . "job" $suffix $namespace) | nindent 2 }}
spec:
  backoffLimit: 0
  template:
    metadata:
      labels: {{- include "keymoat.labels" (list . "job") | nindent 8 }}
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      # Kubernetes unmasks /proc only for a pod with a user namespace of its own.
      hostUsers: false
      {{- include "keymoat.pullSecrets" . | nindent 6 }}
      securityContext: {{- include "keymoat.user" . | nindent 8 }}
      containers:
        - name: run
          image: {{ $job.image | default (include "keymoat.image" .) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command:
            - keymoat
            - run
            - --policy=/run/keymoat/policy.yaml
            - --task={{ $job.task }}
            - --audit=/var/log/keymoat/audit.jsonl
            - --
          args: {{ toJson $job.command }}
          workingDir: /work
          env:
            - {name: XDG_STATE_HOME, value: /tmp}
          securityContext:
            {{- include "keymoat.noPrivileges" . | nindent 12 }}
            # The kernel lets the sandbox mount its own /proc only if nothing covers a part of the pod's.
            procMount: Unmasked
            # The runtimes' default profiles refuse namespaces and mounts. The command gets keymoat's own filter.
            seccompProfile: {type: Unconfined}
            appArmorProfile: {type: Unconfined}
          resources: {{ toJson $job.resources }}
          volumeMounts:
            # Not under /etc, which the sandbox sees: an updated Secret would show there for a moment.
            - {name: config, mountPath: /run/keymoat, readOnly: true}
            - {name: work, mountPath: /work}
            - {name: log, mountPath: /var/log/keymoat}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {{ include "keymoat.configVolume" (dict "policy" $policy "keys" $job.keys) | indent 10 | trim }}
        - {name: work, emptyDir: {}}
        - {{ merge (dict "name" "log") ($job.logVolume | default (dict "emptyDir" dict)) | toJson }}
        - {name: tmp, emptyDir: {}}
{{- end }}
