apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: mailer, namespace: shop}
spec:
  scaleTargetRef: {name: mailer}
  triggers:
    - type: postgresql
      metadata:
        connectionFromEnv: DATABASE
        query: SELECT count(*) FROM jobs
        targetQueryValue: "10"
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: mailer, namespace: shop}
spec:
  template:
    spec:
      containers:
        - name: app
          env: [{name: DATABASE, value: "postgresql://reader:hunter2@db.shop:5432/postgres?sslmode=disable"}]
