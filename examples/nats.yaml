# One worker for each 10 messages of a JetStream consumer, and none once it has had none for 5 minutes.
apiVersion: trimtab.dev/v1
kind: Autoscaler
metadata:
  name: web
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  minReplicas: 0
  maxReplicas: 20
  metrics:
    - type: NATS
      nats:
        stream: orders
        consumer: workers
        target: {type: AverageValue, averageValue: 10}
  zero: {idleSeconds: 300}
