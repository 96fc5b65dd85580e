# One worker for each 10 of a number in a reply such as {"queues": [{"depth": 35}]}.
apiVersion: trimtab.dev/v1
kind: Autoscaler
metadata:
  name: web
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  minReplicas: 0
  maxReplicas: 20
  metrics:
    - type: HTTP
      http:
        path: /stats
        valueAt: queues.0.depth
        target: {type: AverageValue, averageValue: 10}
  zero: {idleSeconds: 300}
