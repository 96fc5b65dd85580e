# One worker for each 10 unfinished jobs in a table, and none once there have been none for 5 minutes.
apiVersion: trimtab.dev/v1
kind: Autoscaler
metadata:
  name: web
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  minReplicas: 0
  maxReplicas: 20
  metrics:
    - type: Postgres
      postgres:
        query: SELECT count(*) FROM jobs WHERE state IN ('queued', 'running')
        target: {type: AverageValue, averageValue: 10}
  zero: {idleSeconds: 300}
