# The fields of an Autoscaler that name another object. Kustomize knows only those of the built-in kinds, so without
# this a namePrefix renames a Deployment and leaves its Autoscaler with the old name. See docs/gitops.md.
nameReference:
  - kind: Deployment
    fieldSpecs:
      - {group: trimtab.dev, kind: Autoscaler, path: spec/scaleTargetRef/name}
      - {group: trimtab.dev, kind: Autoscaler, path: spec/metrics/object/describedObject/name}
  - kind: StatefulSet
    fieldSpecs:
      - {group: trimtab.dev, kind: Autoscaler, path: spec/scaleTargetRef/name}
      - {group: trimtab.dev, kind: Autoscaler, path: spec/metrics/object/describedObject/name}
  - kind: ReplicaSet
    fieldSpecs:
      - {group: trimtab.dev, kind: Autoscaler, path: spec/scaleTargetRef/name}
      - {group: trimtab.dev, kind: Autoscaler, path: spec/metrics/object/describedObject/name}
  - kind: ReplicationController
    fieldSpecs:
      - {group: trimtab.dev, kind: Autoscaler, path: spec/scaleTargetRef/name}
      - {group: trimtab.dev, kind: Autoscaler, path: spec/metrics/object/describedObject/name}
  - kind: Service
    version: v1
    fieldSpecs:
      - {group: trimtab.dev, kind: Autoscaler, path: spec/metrics/object/describedObject/name}
  - kind: Ingress
    fieldSpecs:
      - {group: trimtab.dev, kind: Autoscaler, path: spec/metrics/object/describedObject/name}
