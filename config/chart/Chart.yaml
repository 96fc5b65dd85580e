apiVersion: v2
name: trimtab
description: "A horizontal autoscaler for Kubernetes: the HPA's decisions, sooner, and explained"
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
