apiVersion: tensor-fusion.ai/v1
kind: WorkloadProfile
metadata:
  name: small
spec:
  resources:
    requests: {tflops: "10", vram: 2Gi}
    limits: {tflops: "20", vram: 4Gi}
