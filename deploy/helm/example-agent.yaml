# An agent for the release of example-values.yaml: kubectl create -n agents -f deploy/helm/example-agent.yaml
# Its image needs no keymoat. It gets a token, fakes and the CA's certificate, and nothing else.
apiVersion: v1
kind: Pod
metadata:
  name: agent
spec:
  restartPolicy: Never
  automountServiceAccountToken: false
  enableServiceLinks: false
  securityContext:
    runAsNonRoot: true
    runAsUser: 1000
    runAsGroup: 1000
    seccompProfile: {type: RuntimeDefault}
  containers:
    - name: agent
      image: keymoat:0.1.0
      command: [sh, -c, 'echo "my key: $API_KEY"; curl -fsS -H "x-api-key: $API_KEY" https://api.example.test/']
      envFrom:
        - secretRef: {name: keymoat-token-default}
      volumeMounts:
        - {name: token, mountPath: /run/keymoat, readOnly: true}
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
  volumes:
    - name: token
      secret:
        secretName: keymoat-token-default
        # Naming an item also makes the pod wait for the first token.
        items:
          - {key: KEYMOAT_CA_PEM, path: ca.pem}
