apiVersion: v1
kind: Pod
metadata:
  name: notebook
spec:
  containers:
    - name: app
      image: app:1
      resources:
        limits:
          nvidia.com/gpu: 1
