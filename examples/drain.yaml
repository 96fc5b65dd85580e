# Enough consumers to keep up with what arrives, and to clear any backlog within 30 seconds.
apiVersion: trimtab.dev/v1
kind: Autoscaler
metadata:
  name: web
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  maxReplicas: 200
  metrics:
    - type: Kafka
      kafka:
        group: billing
        target: {type: Drain, seconds: 30}
