apiVersion: trimtab.dev/v1
kind: Autoscaler
metadata:
  name: Web
  annotations:
    trimtab.dev/paused: true
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  maxReplica: 10
  minReplicas: "2"
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilisation, averageValue: 50%}
---
apiVersion: trimtab.dev/v1
kind: Autoscaler
metadata: {name: bounds}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  minReplicas: 5
  maxReplicas: 2
---
apiVersion: trimtab.dev/v1
kind: Autoscaler
metadata: {name: cron}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  maxReplicas: 9
  schedules:
    - name: office
      start: "07:00"
      end: 0 18 * * *
      minReplicas: 5
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: typo}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  maxReplicas: 9
  behaviour: {}
---
apiVersion: trimtab.dev/v1
kind: Autoscaler
metadata:
  name: doubtful
  annotations: {trimtab.dev/pause: "true"}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: deployment, name: web}
  maxReplicas: 9
  metrics:
    - type: Resource
      resource: {name: memory, target: {type: Utilization, averageValue: 500m}}
