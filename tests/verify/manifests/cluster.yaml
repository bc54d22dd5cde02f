apiVersion: tensor-fusion.ai/v1
kind: TensorFusionCluster
metadata:
  name: lab
spec:
  gpuPools:
    - name: shared
      isDefault: true
      specTemplate:
        componentConfig:
          client:
            patchToContainer:
              env: []
          worker:
            image: tensorfusion/tensor-fusion-worker:v2.17.1
            podTemplate:
              template:
                spec:
                  containers:
                    - name: tensorfusion-worker
                      command: [./tensor-fusion-worker, -p, "8000"]
          hypervisor:
            image: tensorfusion/tensor-fusion-hypervisor:v2.17.1
            podTemplate:
              template:
                spec:
                  containers:
                    - name: hypervisor
                      args: [-metrics-interval=30s]
