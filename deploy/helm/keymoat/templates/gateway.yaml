{{- $gateway := .Values.gateway }}
{{- $metadata := include "keymoat.metadata" (list . "gateway" "" .Release.Namespace) }}
{{- $selector := include "keymoat.selector" (list . "gateway") }}
{{- $files := merge (dict "policy.yaml" .Values.policy) (.Values.files | default dict) | toJson }}
{{- $leaveSeconds := 5 }}
apiVersion: v1
kind: ConfigMap
metadata: {{- $metadata | nindent 2 }}
data: {{ $files }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- $metadata | nindent 2 }}
spec:
  {{- if not $gateway.autoscaling.enabled }}
  replicas: {{ int $gateway.replicas }}
  {{- end }}
  # A policy that fails its check then stalls the roll-out, and the old replicas go on serving.
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}
  selector:
    matchLabels: {{- $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- include "keymoat.labels" (list . "gateway") | nindent 8 }}
      annotations:
        {{- /* A changed policy is a changed pod. */}}
        {{- merge (dict "checksum/policy" (sha256sum $files)) $gateway.podAnnotations | toYaml | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ add $leaveSeconds $gateway.drainSeconds 10 }}
      {{- include "keymoat.pullSecrets" . | nindent 6 }}
      nodeSelector: {{ toJson $gateway.nodeSelector }}
      tolerations: {{ toJson $gateway.tolerations }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- $selector | nindent 14 }}
      securityContext:
        {{- include "keymoat.user" . | nindent 8 }}
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: check
          {{- include "keymoat.container" . | nindent 10 }}
          command: [keymoat, check]
          resources: {{ toJson $gateway.resources }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: config, mountPath: /etc/keymoat, readOnly: true}
      containers:
        - name: gateway
          {{- include "keymoat.container" . | nindent 10 }}
          command: [keymoat, serve]
          args:
            - --socket=/tmp/control.sock
            - --listen={{ $gateway.address }}:{{ int $gateway.port }}
            - --metrics={{ $gateway.address }}:{{ int $gateway.metricsPort }}
            - --workers={{ int $gateway.workers }}
            - --drain={{ int $gateway.drainSeconds }}s
            - --audit=/dev/stdout
          ports:
            - {name: proxy, containerPort: {{ int $gateway.port }}}
            - {name: metrics, containerPort: {{ int $gateway.metricsPort }}}
          readinessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 3
          # Slow to act: a restart cuts every stream.
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 6
          # The drain closes the port, so it begins only once the Service has stopped sending clients here.
          lifecycle:
            preStop:
              sleep: {seconds: {{ $leaveSeconds }}}
          resources: {{ toJson $gateway.resources }}
          volumeMounts:
            - {name: config, mountPath: /etc/keymoat, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes: {{- include "keymoat.volumes" (list . .Values.keys) | nindent 8 }}
---
apiVersion: v1
kind: Service
metadata: {{- $metadata | nindent 2 }}
spec:
  selector: {{- $selector | nindent 4 }}
  ports:
    - {name: proxy, port: {{ int $gateway.port }}, targetPort: proxy}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- $metadata | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- $selector | nindent 6 }}
{{- if $gateway.autoscaling.enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {{- $metadata | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ include "keymoat.name" . | quote }}}
  minReplicas: {{ int $gateway.replicas }}
  maxReplicas: {{ int $gateway.autoscaling.maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ int $gateway.autoscaling.cpuPercent }}}
{{- end }}
