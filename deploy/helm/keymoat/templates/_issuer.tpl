{{/* A task's name may have characters that an object's may not. */}}
{{- define "keymoat.tokenSuffix" -}}
-token-{{ regexReplaceAll "[^a-z0-9]+" (lower .) "-" | trimAll "-" -}}
{{- end }}

{{/* The Job that renews every token. Agents have no DNS, so it tells them the Service's address. */}}
{{- define "keymoat.issuerJob" -}}
{{- $name := include "keymoat.name" . -}}
backoffLimit: 4
activeDeadlineSeconds: 900
template:
  metadata:
    labels: {{- include "keymoat.labels" (list . "issuer") | nindent 6 }}
  spec:
    restartPolicy: Never
    serviceAccountName: {{ $name }}-issuer
    enableServiceLinks: true
    {{- include "keymoat.pullSecrets" . | nindent 4 }}
    nodeSelector: {{ toJson .Values.gateway.nodeSelector }}
    tolerations: {{ toJson .Values.gateway.tolerations }}
    securityContext:
      {{- include "keymoat.user" . | nindent 6 }}
      seccompProfile: {type: RuntimeDefault}
    containers:
      - name: issuer
        {{- include "keymoat.container" . | nindent 8 }}
        command: [sh, /opt/issuer/issue-tokens]
        args:
          - {{ int .Values.tokens.ttlHours }}h
          - $({{ $name | upper | replace "-" "_" }}_SERVICE_HOST)
          - {{ int .Values.gateway.port | quote }}
          {{- range $namespace, $agents := .Values.agents }}
          {{- range $agents.tasks }}
          - {{ quote $namespace }}
          - {{ $name }}{{ include "keymoat.tokenSuffix" . }}
          - {{ quote . }}
          {{- end }}
          {{- end }}
        resources:
          requests: {cpu: 50m, memory: 64Mi}
          limits: {memory: 256Mi}
        volumeMounts:
          - {name: config, mountPath: /etc/keymoat, readOnly: true}
          - {name: script, mountPath: /opt/issuer, readOnly: true}
          - {name: tmp, mountPath: /tmp}
    volumes:
      {{- include "keymoat.volumes" (list . (ternary .Values.keys dict .Values.tokens.shapeFakes)) | nindent 6 }}
      - name: script
        configMap: {name: {{ $name }}-issuer}
{{- end }}
