{{- if .Values.config.teamSources }}
{{- $definition := include "trimtab.file" (list . "team-sources/definition.yaml") | fromYaml }}
{{- $found := lookup $definition.apiVersion $definition.kind "" $definition.metadata.name }}
{{- $owner := dig "metadata" "annotations" dict $found }}
{{- if or (not $found) (and (eq (get $owner "meta.helm.sh/release-name") .Release.Name) (eq (get $owner "meta.helm.sh/release-namespace") .Release.Namespace)) }}
{{- /* Removing a CRD removes its objects, so it outlives the release. Of several releases, the first one has it. */}}
{{- $_ := set $definition.metadata "annotations" (dict "helm.sh/resource-policy" "keep") }}
{{ toYaml $definition }}
{{- end }}
{{- end }}
