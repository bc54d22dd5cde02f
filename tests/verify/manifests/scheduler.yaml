apiVersion: v1
kind: ConfigMap
metadata:
  name: volcano-scheduler-configmap
data:
  volcano-scheduler.conf: |
    actions: enqueue, allocate, preempt
    tiers:
      - plugins:
          - name: gang
            enablePreemptable: false
      - plugins:
          - name: drf
          - name: proportion
