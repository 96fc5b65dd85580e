# Pinned at 60 until the time given, and automatic again from then.
apiVersion: trimtab.dev/v1
kind: Autoscaler
metadata:
  name: web
  annotations:
    trimtab.dev/paused: "60"
    trimtab.dev/paused-until: "2037-01-31T18:00:00Z"
    trimtab.dev/paused-reason: waiting for the cache to refill
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  maxReplicas: 50
  metrics:
    - type: Resource
      resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}
