apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: mailer, namespace: shop}
spec:
  scaleTargetRef: {name: mailer}
  triggers:
    - type: rabbitmq
      metadata:
        host: amqp://reader:hunter2@rabbitmq.shop:5672/post
        queueName: mail
        queueLength: "10"
