apiVersion: v1
kind: Namespace
metadata:
  name: harrow
  labels:
    pod-security.kubernetes.io/enforce: restricted
