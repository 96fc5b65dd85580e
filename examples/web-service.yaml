# One pod for each 100 requests a second, read from the pods' own counter.
apiVersion: trimtab.dev/v1
kind: Autoscaler
metadata:
  name: web
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  minReplicas: 2
  maxReplicas: 50
  metrics:
    - type: Scrape
      scrape:
        port: http
        names: [http_requests_total]
        target: {type: AverageValue, averageValue: 100}
