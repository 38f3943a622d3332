# One Postgres in the namespace, with no replica and no backup.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - postgres.yaml
configMapGenerator:
  - name: settings
    behavior: merge
    literals:
      # The password is PGPASSWORD, in the Secret `harrow`.
      - HARROW_DATABASE_URL=postgresql://harrow@postgres/harrow
