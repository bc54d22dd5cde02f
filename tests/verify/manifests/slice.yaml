apiVersion: accelerator.gke.io/v1beta1
kind: Slice
metadata:
  name: pair
spec:
  type: tpu7x
  topology: 4x4x8
  partitionIds: [p1, p2]
