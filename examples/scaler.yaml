# As many pods as a server that speaks KEDA's external scaler protocol asks for.
apiVersion: trimtab.dev/v1
kind: Autoscaler
metadata:
  name: web
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  minReplicas: 0
  maxReplicas: 20
  metrics:
    - type: Scaler
      scaler:
        metadata: {queue: jobs}
  zero: {idleSeconds: 300}
