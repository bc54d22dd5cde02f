apiVersion: leaderworkerset.x-k8s.io/v1
kind: LeaderWorkerSet
metadata:
  name: serve
  labels:
    kueue.x-k8s.io/queue-name: serving
spec:
  leaderWorkerTemplate:
    size: 2
    leaderTemplate: &pod
      metadata:
        annotations:
          cloud.google.com/gke-tpu-slice-topology: 2x2x2
      spec:
        nodeSelector:
          cloud.google.com/gke-tpu-accelerator: tpu7x
        containers:
          - name: server
            image: server:1
            resources:
              limits:
                google.com/tpu: 4
    workerTemplate: *pod
