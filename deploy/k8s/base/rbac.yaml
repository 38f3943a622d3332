apiVersion: v1
kind: ServiceAccount
metadata:
  name: control-plane
---
# Stage pods run as this account, which has no rights. Give it the image pull secrets, if any are needed.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: stage
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: control-plane
rules:
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create, list, deletecollection]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
  - apiGroups: [""]
    resources: [services]
    resourceNames: [control-plane]
    verbs: [get]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [stage-model-key, stage-git-credentials]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: control-plane
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: control-plane
subjects:
  - kind: ServiceAccount
    name: control-plane
