apiVersion: scheduling.volcano.sh/v1beta1
kind: Queue
metadata:
  name: vision
spec:
  weight: 2
  deserved: {nvidia.com/gpu: 8}
  capability: {nvidia.com/gpu: 16}
