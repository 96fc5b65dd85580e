# Have the pods ready before the load arrives. The target is the level not to be crossed, so it can be high.
# Start with mode: Shadow and your old target, and see what `trimtab explain web` says.
apiVersion: trimtab.dev/v1
kind: Autoscaler
metadata:
  name: web
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  minReplicas: 2
  maxReplicas: 100
  forecast: {mode: Active, confidence: 99.8}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 100}
