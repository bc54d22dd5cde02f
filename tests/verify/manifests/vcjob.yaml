apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: train
spec:
  schedulerName: volcano
  queue: research
  minAvailable: 3
  policies:
    - {event: PodEvicted, action: RestartJob}
  tasks:
    - name: launcher
      replicas: 1
      template:
        spec:
          containers:
            - {name: launcher, image: trainer:1}
    - name: worker
      replicas: 2
      template:
        spec:
          containers:
            - {name: worker, image: trainer:1}
