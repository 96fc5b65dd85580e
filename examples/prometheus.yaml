# One pod for each 30 messages in RabbitMQ, read from the server that the operator's config calls main.
apiVersion: trimtab.dev/v1
kind: Autoscaler
metadata:
  name: web
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  maxReplicas: 50
  metrics:
    - type: Prometheus
      prometheus:
        source: main
        query: sum(rabbitmq_queue_messages{queue="orders"})
        target: {type: AverageValue, averageValue: 30}
      pollSeconds: 5
