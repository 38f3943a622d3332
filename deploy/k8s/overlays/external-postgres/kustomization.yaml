# The Secret `harrow` holds HARROW_TOKEN and HARROW_DATABASE_URL.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: harrow
resources:
  - ../../base
images:
  - name: harrow
    newName: registry.example.com/harrow
    newTag: 0.1.0
patches:
  # Named, so that a pod refuses to start without it and never falls back on a SQLite file of its own.
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: control-plane}
      spec:
        template:
          spec:
            containers:
              - name: control-plane
                env:
                  - name: HARROW_DATABASE_URL
                    valueFrom:
                      secretKeyRef: {name: harrow, key: HARROW_DATABASE_URL}
