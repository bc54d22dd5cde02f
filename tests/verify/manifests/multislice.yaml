apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: train
  annotations:
    alpha.jobset.sigs.k8s.io/exclusive-topology: cloud.google.com/gke-tpu-slice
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
                cloud.google.com/gke-tpu-topology: 4x4x8
              containers:
                - name: trainer
                  image: trainer:1
                  resources:
                    limits:
                      google.com/tpu: 4
