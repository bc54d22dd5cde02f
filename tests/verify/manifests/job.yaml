apiVersion: batch/v1
kind: Job
metadata:
  name: train
spec:
  parallelism: 16
  completions: 16
  completionMode: Indexed
  template:
    metadata:
      annotations:
        cloud.google.com/gke-tpu-slice-topology: 4x4x4
    spec:
      restartPolicy: Never
      nodeSelector:
        cloud.google.com/gke-tpu-accelerator: tpu7x
        cloud.google.com/gke-tpu-topology: 4x4x4
        cloud.google.com/gke-tpu-slice: cube-a
      containers:
        - name: trainer
          image: trainer:1
          resources:
            limits:
              google.com/tpu: 4
