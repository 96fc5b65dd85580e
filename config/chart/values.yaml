image:
  # Build it as the README says, then load it into your nodes or push it and name it here.
  repository: localhost/trimtab
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# One leads; the others keep their indexes warm and take over.
replicas: 2

resources:
  requests:
    cpu: 50m
    memory: 128Mi
  limits:
    cpu: "1"
    memory: 512Mi

# The operator's config file; see docs/prometheus.md and docs/queues.md. Changes apply without a restart.
config:
  prometheus: {}
# Secrets in the release's namespace, each mounted at /etc/trimtab-secrets/NAME for the config to point at.
secrets: []
# For AWS, eks.amazonaws.com/role-arn gives the operator a role.
serviceAccountAnnotations: {}

# Serve only these namespaces. The chart then creates Roles only, and nothing cluster-wide but the CRD.
namespaces: []
# Serve only the Autoscalers with these labels, such as shard=a.
selector: ""
# Let the operator patch pods, so that pods.busy can make idle pods go first; see docs/scraping.md.
patchPods: false
# More flags for `trimtab run`, such as --log-format=json.
extraArgs: []
# More RBAC rules, such as list and watch on a custom kind that you scale, so that it need not be polled.
extraRules: []

podAnnotations:
  prometheus.io/scrape: "true"
  prometheus.io/port: "8080"
# runAsUser, runAsGroup and fsGroup. None is set, because the image names its user and OpenShift assigns its own.
podSecurityContext: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
dnsPolicy: ""
# At most 3 nameservers. With dnsPolicy None, at least one.
dnsConfig: {}
