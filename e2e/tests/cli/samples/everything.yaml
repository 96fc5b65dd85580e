apiVersion: trimtab.dev/v1
kind: Autoscaler
metadata:
  name: web
  annotations: {trimtab.dev/paused: scale-down, trimtab.dev/paused-reason: "a test"}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  minReplicas: 2
  maxReplicas: 50
  mode: Active
  behavior: {scaleUp: {tolerance: 0.05}}
  pods: {selection: Owned, warmupSeconds: 120, excludeContainers: [istio-proxy], missingRequests: Skip}
  guards: {keepDirection: true, holdDuringRollout: true, maxUnreadyReplicas: 10, restoreExternalWrites: false}
  schedules:
    - {name: launch, from: "2020-01-01T00:00:00Z", until: "2120-01-01T00:00:00Z", minReplicas: 3}
  metrics:
    - type: Resource
      resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}
    - type: Resource
      resource: {name: memory, target: {type: AverageValue, averageValue: 200Mi}}
      role: ScaleUpOnly
    - type: Prometheus
      prometheus: {query: sum(queue), target: {type: AverageValue, averageValue: "30"}}
      onFailure: {action: Fallback, afterSeconds: 0, replicas: 4}
