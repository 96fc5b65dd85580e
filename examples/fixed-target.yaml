# What forecast.yaml is compared with in docs/simulating.md: safety bought with a low target, all day.
apiVersion: trimtab.dev/v1
kind: Autoscaler
metadata:
  name: fixed-target
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  minReplicas: 2
  maxReplicas: 100
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 70}
