{{- if .Values.agents }}
{{- if lt (int .Values.tokens.ttlHours) (mul 3 .Values.tokens.renewHours) }}
{{- fail "tokens.ttlHours must be at least three times tokens.renewHours, so that a token outlasts a failed renewal" }}
{{- end }}
{{- $name := include "keymoat.name" . }}
{{- $metadata := include "keymoat.metadata" (list . "issuer" "-issuer" .Release.Namespace) }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- $metadata | nindent 2 }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- $metadata | nindent 2 }}
data:
  issue-tokens: {{ .Files.Get "files/issue-tokens" | toJson }}
---
apiVersion: batch/v1
kind: CronJob
metadata: {{- $metadata | nindent 2 }}
spec:
  schedule: "0 */{{ int .Values.tokens.renewHours }} * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Replace
  jobTemplate:
    spec: {{- include "keymoat.issuerJob" . | nindent 6 }}
---
# The first tokens, and new ones after each change, without waiting for the schedule.
apiVersion: batch/v1
kind: Job
metadata:
  {{- $metadata | nindent 2 }}
  annotations:
    helm.sh/hook: post-install,post-upgrade,post-rollback
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  ttlSecondsAfterFinished: 86400
  {{- include "keymoat.issuerJob" . | nindent 2 }}
{{- range $namespace, $agents := .Values.agents }}
{{- $secrets := list }}
{{- range $agents.tasks }}
{{- $suffix := include "keymoat.tokenSuffix" . }}
{{- if has (print $name $suffix) $secrets }}
{{- fail (printf "two tasks of namespace %s would share the Secret %s%s" $namespace $name $suffix) }}
{{- end }}
{{- $secrets = append $secrets (print $name $suffix) }}
---
# Made empty, so that the issuer needs no right to create Secrets.
apiVersion: v1
kind: Secret
metadata: {{- include "keymoat.metadata" (list $ "token" $suffix $namespace) | nindent 2 }}
{{- end }}
{{- $metadata := include "keymoat.metadata" (list $ "issuer" "-issuer" $namespace) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- $metadata | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [patch], resourceNames: {{ toJson $secrets }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-issuer}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}-issuer, namespace: {{ quote $.Release.Namespace }}}
{{- end }}
{{- end }}
