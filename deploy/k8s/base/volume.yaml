# Every replica and every stage pod mounts this. On more than one node it needs a shared file system, such as NFS.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: output
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 100Gi
