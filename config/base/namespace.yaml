apiVersion: v1
kind: Namespace
metadata:
  name: trimtab-system
  labels:
    app.kubernetes.io/name: trimtab
    pod-security.kubernetes.io/enforce: restricted
