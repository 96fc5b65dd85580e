# After a minute without the queue's metric, CPU alone decides, shrinks included.
apiVersion: trimtab.dev/v1
kind: Autoscaler
metadata:
  name: web
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  maxReplicas: 100
  metrics:
    - type: Resource
      resource: {name: cpu, target: {type: Utilization, averageUtilization: 70}}
    - type: External
      external:
        metric: {name: queue_depth}
        target: {type: AverageValue, averageValue: 30}
      onFailure: {action: Ignore, afterSeconds: 60}
