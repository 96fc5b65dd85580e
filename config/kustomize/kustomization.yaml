# List this folder under `components`, and an Autoscaler follows the objects that Kustomize renames.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configurations:
  - name-references.yaml
