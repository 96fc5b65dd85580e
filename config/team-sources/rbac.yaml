# There is no right to Secrets here. Each team grants the operator those that its own sources name.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: trimtab-team-sources
  labels:
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/instance: trimtab
rules:
  - apiGroups: [trimtab.dev]
    resources: [metricsources]
    verbs: [list, watch]
  - apiGroups: [trimtab.dev]
    resources: [metricsources/status]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: trimtab-team-sources
  labels:
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/instance: trimtab
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: trimtab-team-sources
subjects:
  - kind: ServiceAccount
    name: trimtab
    namespace: trimtab-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: trimtab-team-sources-view
  labels:
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/instance: trimtab
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [trimtab.dev]
    resources: [metricsources]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: trimtab-team-sources-edit
  labels:
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/instance: trimtab
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [trimtab.dev]
    resources: [metricsources]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
