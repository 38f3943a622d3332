# The Secret `harrow` holds HARROW_TOKEN and PGPASSWORD.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: harrow
resources:
  - ../../base
components:
  - ../../components/postgres
images:
  - name: harrow
    newName: registry.example.com/harrow
    newTag: 0.1.0
