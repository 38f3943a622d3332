# Harrow without a database. Use an overlay; docs/deploying.md has the steps.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: harrow
resources:
  - namespace.yaml
  - rbac.yaml
  - volume.yaml
  - stage-secrets.yaml
  - network-policies.yaml
  - control-plane.yaml
configMapGenerator:
  - name: settings
    literals:
      - HARROW_EXECUTOR=kubernetes
      - HARROW_HOME=/tmp/harrow
      - HARROW_OUTPUT_DIR=/shared/output
configurations:
  - stage-image.yaml
