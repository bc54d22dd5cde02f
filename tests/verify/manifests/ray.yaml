apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: tune
spec:
  workerGroupSpecs:
    - groupName: tpu
      numOfHosts: 2
      template:
        spec:
          nodeSelector:
            cloud.google.com/gke-tpu-accelerator: tpu-v5p-slice
            cloud.google.com/gke-tpu-topology: 2x2x2
          containers:
            - name: worker
              image: ray:1
              resources:
                limits:
                  google.com/tpu: "4"
