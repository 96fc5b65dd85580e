apiVersion: v1
kind: ConfigMap
metadata:
  name: trimtab
  namespace: trimtab-system
  labels:
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/instance: trimtab
data:
  config.yaml: |
    prometheus: {}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: trimtab
  namespace: trimtab-system
  labels:
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/instance: trimtab
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: trimtab
      app.kubernetes.io/instance: trimtab
  template:
    metadata:
      labels:
        app.kubernetes.io/name: trimtab
        app.kubernetes.io/instance: trimtab
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8080"
    spec:
      serviceAccountName: trimtab
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: trimtab
              app.kubernetes.io/instance: trimtab
      containers:
        - name: trimtab
          image: localhost/trimtab:0.1.0
          imagePullPolicy: IfNotPresent
          args:
            - run
            - --listen=:8080
            - --config=/etc/trimtab/config.yaml
            - --leader-elect
            - --lease-name=trimtab
          ports:
            - name: http
              containerPort: 8080
          livenessProbe:
            httpGet:
              path: /healthz
              port: http
            timeoutSeconds: 10
          readinessProbe:
            httpGet:
              path: /readyz
              port: http
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests:
              cpu: 50m
              memory: 128Mi
            limits:
              cpu: "1"
              memory: 512Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: config
              mountPath: /etc/trimtab
              readOnly: true
      volumes:
        - name: config
          configMap:
            name: trimtab
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: trimtab
  namespace: trimtab-system
  labels:
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/instance: trimtab
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: trimtab
      app.kubernetes.io/instance: trimtab
