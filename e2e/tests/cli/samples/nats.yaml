apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: mailer, namespace: shop}
spec:
  scaleTargetRef: {name: mailer}
  triggers:
    - type: nats-jetstream
      metadata:
        natsServerMonitoringEndpoint: nats.shop:8222
        account: $G
        stream: mail
        consumer: workers
