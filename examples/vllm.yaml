# One inference server for each 16 requests in hand. Waiting alone stays at 0 until a server is already full.
apiVersion: trimtab.dev/v1
kind: Autoscaler
metadata:
  name: web
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  maxReplicas: 8
  metrics:
    - type: Scrape
      scrape:
        port: 8000
        names: [vllm:num_requests_waiting, vllm:num_requests_running]
        target: {type: AverageValue, averageValue: 16}
  # A model takes minutes to load, so a server that is removed is slow to get back.
  behavior:
    scaleDown: {stabilizationWindowSeconds: 900}
