# At least 50 from 08:50 to 18:00 in Berlin, at most 10 at night, and more for one sale.
apiVersion: trimtab.dev/v1
kind: Autoscaler
metadata:
  name: web
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  minReplicas: 2
  maxReplicas: 100
  schedules:
    - {name: rush, start: "50 8 * * *", end: "0 18 * * *", timeZone: Europe/Berlin, minReplicas: 50}
    - {name: night, start: "0 22 * * *", end: "0 6 * * *", timeZone: Europe/Berlin, maxReplicas: 10}
    - {name: sale, from: "2037-11-27T05:00:00Z", until: "2037-11-28T05:00:00Z", minReplicas: 60, maxReplicas: 200}
  metrics:
    - type: Resource
      resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}
