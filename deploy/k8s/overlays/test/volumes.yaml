# tests/cluster makes these folders on the node.
apiVersion: v1
kind: PersistentVolume
metadata:
  name: harrow-test-output
spec:
  storageClassName: harrow-test
  accessModes: [ReadWriteMany]
  capacity: {storage: 100Gi}
  hostPath: {path: /tmp/harrow-test-volumes/output, type: Directory}
---
apiVersion: v1
kind: PersistentVolume
metadata:
  name: harrow-test-postgres
spec:
  storageClassName: harrow-test
  accessModes: [ReadWriteOnce]
  capacity: {storage: 10Gi}
  hostPath: {path: /tmp/harrow-test-volumes/postgres, type: Directory}
