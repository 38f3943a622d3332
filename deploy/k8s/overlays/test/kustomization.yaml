# For `make test-cluster`: one small node with no registry, no storage class, no DNS and no NetworkPolicy.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: harrow-test
resources:
  - ../../base
  - volumes.yaml
components:
  - ../../components/postgres
  - ../../components/dashboard
images:
  - name: harrow
    newName: localhost/harrow
    newTag: test
  - name: docker.io/library/postgres
    newName: localhost/harrow-postgres
    newTag: test
configMapGenerator:
  - name: settings
    behavior: merge
    literals:
      - HARROW_K8S_ALLOW_UNENFORCED_NETWORK_POLICY=true
      - HARROW_K8S_IMAGE_PULL_POLICY=Never
      - HARROW_K8S_CPU_REQUEST_SHARE=0.1
      - HARROW_K8S_MEMORY_REQUEST_SHARE=0.1
      - HARROW_K8S_LIST_SECONDS=3
      - HARROW_ALLOWED_IMAGES=["localhost/absent:test"]
      - HARROW_LEASE_SECONDS=4
      - HARROW_MAX_RUNNING_TASKS=8
      - HARROW_STAGE_MEMORY_MB=2048
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: control-plane}
      spec:
        replicas: 1
        template:
          spec:
            containers:
              - name: control-plane
                env:
                  - name: HARROW_DATABASE_URL
                    value: postgresql://harrow@$(POSTGRES_SERVICE_HOST)/harrow
  # Its own test starts it.
  - target: {kind: Deployment, name: dashboard}
    patch: |
      - {op: replace, path: /spec/replicas, value: 0}
  - target: {kind: PersistentVolumeClaim, name: output}
    patch: |
      - {op: add, path: /spec/storageClassName, value: harrow-test}
  - target: {kind: StatefulSet, name: postgres}
    patch: |
      - {op: add, path: /spec/volumeClaimTemplates/0/spec/storageClassName, value: harrow-test}
