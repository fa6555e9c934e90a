{{- $gateway := .Values.gateway }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "keymoat.metadata" (list . "gateway" "" .Release.Namespace) | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "keymoat.selector" (list . "gateway") | nindent 6 }}
  policyTypes: [Ingress]
  # A rule with no peers would admit everybody, so there is none unless it has some.
  ingress:
    {{- range $namespace, $agents := .Values.agents }}
    - ports: [{protocol: TCP, port: {{ int $gateway.port }}}]
      from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: {{ quote $namespace }}}
          podSelector: {{ toJson ($agents.podSelector | default dict) }}
    {{- end }}
    {{- with $gateway.metricsFrom }}
    - ports: [{protocol: TCP, port: {{ int $gateway.metricsPort }}}]
      from: {{ toJson . }}
    {{- end }}
{{- range $namespace, $agents := .Values.agents }}
{{- if eq $namespace $.Release.Namespace }}
{{- fail "agents need a namespace of their own: a pod in the gateway's can mount the real keys" }}
{{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "keymoat.metadata" (list $ "agents" "-agents" $namespace) | nindent 2 }}
  # Removing the release must not set free the agents that still run.
  annotations: {helm.sh/resource-policy: keep}
spec:
  podSelector: {{ toJson ($agents.podSelector | default dict) }}
  # Nothing comes in, since a reply can carry data out. Nor is there DNS, since a query can.
  policyTypes: [Ingress, Egress]
  egress:
    - ports: [{protocol: TCP, port: {{ int $gateway.port }}}]
      to:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: {{ quote $.Release.Namespace }}}
          podSelector:
            matchLabels: {{- include "keymoat.selector" (list $ "gateway") | nindent 14 }}
{{- end }}
