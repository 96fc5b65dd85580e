# One worker for each job that waits or runs. A scale-down removes idle workers only, and waits up to 2 hours for the rest.
apiVersion: trimtab.dev/v1
kind: Autoscaler
metadata:
  name: web
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  minReplicas: 0
  maxReplicas: 20
  metrics:
    - type: External
      external:
        metric: {name: jobs_unfinished}
        target: {type: AverageValue, averageValue: 1}
  pods:
    busy: {port: http, names: [jobs_running], maxWaitSeconds: 7200}
