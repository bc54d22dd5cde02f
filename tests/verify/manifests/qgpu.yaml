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
          tke.cloud.tencent.com/qgpu-core: 30
          tke.cloud.tencent.com/qgpu-memory: 8
