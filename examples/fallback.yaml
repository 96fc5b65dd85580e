# After a minute without the metric, there are at least 10 pods.
apiVersion: trimtab.dev/v1
kind: Autoscaler
metadata:
  name: web
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  maxReplicas: 100
  metrics:
    - type: External
      external:
        metric: {name: queue_depth}
        target: {type: AverageValue, averageValue: 30}
      maxAgeSeconds: 120
      onFailure: {action: Fallback, afterSeconds: 60, replicas: 10}
