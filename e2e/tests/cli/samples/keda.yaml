apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: orders
  annotations:
    autoscaling.keda.sh/paused-scale-in: "true"
spec:
  scaleTargetRef: {name: orders}
  pollingInterval: 5
  cooldownPeriod: 600
  fallback: {failureThreshold: 3, replicas: 6}
  advanced:
    horizontalPodAutoscalerConfig:
      behavior: {scaleDown: {selectPolicy: Min}}
  triggers:
    - type: prometheus
      metadata:
        serverAddress: http://mimir.monitoring:8080/prometheus
        metricName: obsolete
        query: |
          sum(
            rabbitmq_queue_messages{queue="orders"}
          )
        threshold: "30"
        activationThreshold: "0.5"
        customHeaders: X-Scope-OrgID=shop
        authModes: bearer
        timeout: "2500"
      authenticationRef: {name: mimir}
    - type: memory
      metadata: {type: AverageValue, value: 512Mi, containerName: app}
    - type: cron
      metadata: {start: 50 8 * * 1-5, end: 0 18 * * 1-5, timezone: Europe/Berlin, desiredReplicas: "10"}
