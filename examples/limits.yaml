# For pods that request little and burst: the percentage is of their limit.
apiVersion: trimtab.dev/v1
kind: Autoscaler
metadata:
  name: web
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  maxReplicas: 20
  metrics:
    - type: Resource
      resource: {name: cpu, relativeTo: Limits, target: {type: Utilization, averageUtilization: 70}}
