apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: mailer, namespace: shop}
spec:
  scaleTargetRef: {name: mailer}
  triggers:
    - type: aws-sqs-queue
      metadata:
        queueURL: https://sqs.eu-west-1.amazonaws.com/123456789012/mail
        awsRegion: eu-west-1
        awsEndpoint: https://vpce.shop.example
      authenticationRef: {name: login}
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata: {name: login, namespace: shop}
spec:
  secretTargetRef:
    - {parameter: awsAccessKeyID, name: login, key: id}
    - {parameter: awsSecretAccessKey, name: login, key: secret}
