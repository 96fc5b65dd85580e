{{- if (.Values.flowSchema).enabled }}
{{- $name := include "trimtab.name" . -}}
# The Lease has a level of its own, so that a burst of the operator's writes cannot cost it the lead.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  {{- /* A FlowSchema has no namespace, and releases in two namespaces may have one name. */}}
  name: {{ $name }}-lease.{{ .Release.Namespace }}
  labels:
    {{- include "trimtab.labels" . | nindent 4 }}
spec:
  priorityLevelConfiguration:
    name: leader-election
  matchingPrecedence: {{ sub .Values.flowSchema.matchingPrecedence 1 }}
  distinguisherMethod:
    type: ByUser
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount: {name: {{ include "trimtab.account" . }}, namespace: {{ quote .Release.Namespace }}}
      resourceRules:
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          verbs: [get, create, update]
          namespaces: [{{ quote .Release.Namespace }}]
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: {{ $name }}.{{ .Release.Namespace }}
  labels:
    {{- include "trimtab.labels" . | nindent 4 }}
spec:
  priorityLevelConfiguration:
    name: {{ quote .Values.flowSchema.priorityLevel }}
  matchingPrecedence: {{ .Values.flowSchema.matchingPrecedence }}
  distinguisherMethod:
    type: ByNamespace
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount: {name: {{ include "trimtab.account" . }}, namespace: {{ quote .Release.Namespace }}}
      resourceRules:
        - {apiGroups: ["*"], resources: ["*"], verbs: ["*"], namespaces: ["*"], clusterScope: true}
      nonResourceRules:
        - {nonResourceURLs: ["*"], verbs: [get]}
{{- end }}
