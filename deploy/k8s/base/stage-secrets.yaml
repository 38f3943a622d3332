# The control plane fills these, with one entry for each running Job that needs it. Leave them empty.
apiVersion: v1
kind: Secret
metadata:
  name: stage-model-key
---
apiVersion: v1
kind: Secret
metadata:
  name: stage-git-credentials
