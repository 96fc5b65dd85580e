# An HPA's spec, with only apiVersion and kind changed.
apiVersion: trimtab.dev/v1
kind: Autoscaler
metadata:
  name: hpaweb
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: hpaweb}
  minReplicas: 1
  maxReplicas: 7
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 50}
