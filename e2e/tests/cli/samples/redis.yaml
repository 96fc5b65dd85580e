apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: mailer, namespace: shop}
spec:
  scaleTargetRef: {name: mailer}
  pollingInterval: 10
  triggers:
    - type: redis-streams
      metadata: {address: "cache.shop:6379", stream: mail, consumerGroup: senders, pendingEntriesCount: "10"}
      authenticationRef: {name: cache}
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata: {name: cache, namespace: shop}
spec:
  secretTargetRef:
    - {parameter: password, name: cache, key: password}
