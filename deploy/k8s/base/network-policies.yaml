# Stages start with no network at all, and class `execute` stays so.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: stages
spec:
  podSelector:
    matchExpressions:
      - {key: harrow/class, operator: In, values: [fetch, think, execute]}
  policyTypes: [Ingress, Egress]
---
# A git server or a model on a private address needs a policy of your own beside this one.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: stages-to-public-hosts
spec:
  podSelector:
    matchExpressions:
      - {key: harrow/class, operator: In, values: [fetch, think]}
  policyTypes: [Egress]
  egress:
    - to:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: kube-system
      ports:
        - {protocol: UDP, port: 53}
        - {protocol: TCP, port: 53}
    - to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 127.0.0.0/8, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
        - ipBlock:
            cidr: 2000::/3
      ports:
        - {protocol: TCP, port: 443}
        - {protocol: TCP, port: 22}
---
# Open to every source, so that only a stage's own egress policy can stop the isolation canary.
# If you narrow it, keep a rule for pods that have a harrow/class label.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: control-plane
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: control-plane
  policyTypes: [Ingress]
  ingress:
    - ports:
        - {protocol: TCP, port: 8000}
