apiVersion: v1
kind: Service
metadata: {name: left-out}
---
apiVersion: autoscaling/v1
kind: HorizontalPodAutoscaler
metadata:
  name: from-v1
  namespace: shop
  resourceVersion: "7"
  labels: {team: checkout}
  annotations:
    owner: checkout
    autoscaling.alpha.kubernetes.io/conditions: "[]"
    autoscaling.alpha.kubernetes.io/metrics: '[{"type":"Resource","resource":{"name":"memory","targetAverageValue":"1Gi"}}]'
    autoscaling.alpha.kubernetes.io/behavior: '{"ScaleUp":null,"ScaleDown":{"StabilizationWindowSeconds":60,"Policies":[{"Type":"Pods","Value":1,"PeriodSeconds":30}]}}'
spec:
  scaleTargetRef: {apiVersion: extensions/v1beta1, kind: Deployment, name: web}
  maxReplicas: 10
  targetCPUUtilizationPercentage: 60
status: {currentReplicas: 2, desiredReplicas: 2}
---
apiVersion: autoscaling/v2beta1
kind: HorizontalPodAutoscaler
metadata: {name: from-v2beta1}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: workers}
  minReplicas: 2
  maxReplicas: 20
  metrics:
    - type: Pods
      pods: {metricName: requests, targetAverageValue: 1k}
    - type: Object
      object: {target: {apiVersion: v1, kind: Service, name: front}, metricName: latency, targetValue: 0.5}
    - type: External
      external: {metricName: backlog, metricSelector: {matchLabels: {queue: "no"}}, targetAverageValue: "100"}
