# The dashboard's pages as a Deployment of their own. Without this component, the control plane serves them.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - dashboard.yaml
  - ingress.yaml
