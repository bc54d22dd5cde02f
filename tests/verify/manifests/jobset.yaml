apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: train
  labels:
    kueue.x-k8s.io/queue-name: training
spec:
  replicatedJobs:
    - name: workers
      replicas: 2
      template:
        spec:
          parallelism: 32
          completions: 32
          template:
            metadata:
              annotations:
                cloud.google.com/gke-tpu-slice-topology: 4x4x8
            spec:
              nodeSelector:
                cloud.google.com/gke-tpu-accelerator: tpu7x
              containers:
                - name: trainer
                  image: trainer:1
                  resources:
                    limits:
                      google.com/tpu: 4
