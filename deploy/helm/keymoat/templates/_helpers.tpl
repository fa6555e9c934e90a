{{/* Short enough that a CronJob's name, which may have 52 characters, still fits. */}}
{{- define "keymoat.name" -}}
{{- if gt (len .Release.Name) 40 }}{{ fail "the release's name may have at most 40 characters" }}{{ end -}}
{{- if not (regexMatch "^[a-z][-a-z0-9]*$" .Release.Name) -}}
{{- fail "the release's name is also a Service's: it must start with a letter and have no dot" -}}
{{- end -}}
{{- .Release.Name -}}
{{- end }}

{{/* These take the root context and a component's name. */}}
{{- define "keymoat.selector" -}}
app.kubernetes.io/name: keymoat
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "keymoat.labels" -}}
{{ include "keymoat.selector" . }}
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end }}

{{/* Takes the root context, a component, what follows the release's name, and a namespace. */}}
{{- define "keymoat.metadata" -}}
name: {{ print (include "keymoat.name" (first .)) (index . 2) | quote }}
namespace: {{ last . | quote }}
labels: {{- include "keymoat.labels" (slice . 0 2) | nindent 2 }}
{{- end }}

{{- define "keymoat.image" -}}
{{- with .Values.image -}}
{{- required "image.repository must say where you pushed the image of deploy/Containerfile" .repository -}}
{{- if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end -}}
{{- end -}}
{{- end }}

{{- define "keymoat.pullSecrets" -}}
imagePullSecrets:
{{- range .Values.image.pullSecrets }}
  - name: {{ quote . }}
{{- else }} []
{{- end }}
{{- end }}

{{/* The gateway and the issuer share a user: by default only the server's own may use a task. */}}
{{- define "keymoat.user" -}}
runAsNonRoot: true
runAsUser: 65532
runAsGroup: 65532
fsGroup: 65532
{{- end }}

{{- define "keymoat.noPrivileges" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
{{- end }}

{{/* What the gateway's and the issuer's containers have in common. */}}
{{- define "keymoat.container" -}}
image: {{ include "keymoat.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
env:
  - {name: KEYMOAT_POLICY, value: /etc/keymoat/policy.yaml}
  - {name: XDG_STATE_HOME, value: /tmp}
securityContext: {{- include "keymoat.noPrivileges" . | nindent 2 }}
{{- end }}

{{/* The policy's folder. Takes `policy` (a ConfigMap's name), `keys`, and perhaps `ca` (a Secret's name). */}}
{{- define "keymoat.configVolume" -}}
name: config
projected:
  defaultMode: 288  # 0440
  sources:
    - configMap:
        name: {{ quote .policy }}
    {{- with .ca }}
    - secret:
        name: {{ quote . }}
        items: [{key: ca.pem, path: ca/ca.pem}, {key: ca.key, path: ca/ca.key}]
    {{- end }}
    {{- range $name, $source := .keys }}
    - secret:
        name: {{ quote $source.secret }}
        items: [{key: {{ quote $source.key }}, path: {{ print "keys/" $name | quote }}}]
        # One tenant's missing key must not keep the pod from serving the others.
        optional: true
    {{- end }}
{{- end }}

{{/* Takes the root context, and the keys to mount. */}}
{{- define "keymoat.volumes" -}}
{{- $sources := dict "policy" (include "keymoat.name" (first .)) "ca" (first .).Values.caSecret "keys" (last .) -}}
- {{ include "keymoat.configVolume" $sources | indent 2 | trim }}
- name: tmp
  emptyDir: {medium: Memory, sizeLimit: 16Mi}
{{- end }}
