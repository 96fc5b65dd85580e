# One consumer for each 100 records of lag, at most one for each partition, and none after 5 minutes without lag.
apiVersion: trimtab.dev/v1
kind: Autoscaler
metadata:
  name: web
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  minReplicas: 0
  maxReplicas: 20
  metrics:
    - type: Kafka
      kafka:
        group: billing
        topics: [orders]
        newGroup: Earliest
        target: {type: AverageValue, averageValue: 100}
  zero: {idleSeconds: 300}
