apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: mailer, namespace: shop}
spec:
  scaleTargetRef: {name: mailer}
  triggers:
    - type: metrics-api
      metadata:
        url: http://stats.shop/api/stats?queue=mail
        valueLocation: queues.0.depth
        targetValue: "10"
        authMode: apiKey
      authenticationRef: {name: login}
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata: {name: login, namespace: shop}
spec:
  secretTargetRef:
    - {parameter: apiKey, name: login, key: key}
