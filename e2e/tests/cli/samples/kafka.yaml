apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: mailer, namespace: shop}
spec:
  scaleTargetRef: {name: mailer}
  triggers:
    - type: kafka
      metadata:
        bootstrapServers: kafka.shop:9092
        consumerGroup: senders
        topic: mail
        offsetResetPolicy: earliest
