apiVersion: v2
name: keymoat
description: A key-swapping, logging gateway that is the only way out for agent pods
type: application
version: 0.1.0
appVersion: 0.1.0
# For preStop's `sleep`.
kubeVersion: ">=1.30.0-0"
