apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: mailer, namespace: shop}
spec:
  scaleTargetRef: {name: mailer}
  triggers:
    - type: external-push
      metadata:
        scalerAddress: scaler.shop:9090
        host: mail.example
