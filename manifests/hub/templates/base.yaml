{{- /* What the chart shares with the kustomize base. */ -}}
{{- range $file, $_ := .Files.Glob "definitions/*.yaml" -}}
{{ include "pennant.objects" ($.Files.Get $file) }}
{{- end -}}

{{- range (.Files.Get "kustomization.yaml" | fromYaml).resources -}}
{{- if and (regexMatch `^[^/]+\.yaml$` .) (ne . "deployment.yaml") -}}
{{- range splitList "\n---\n" ($.Files.Get .) -}}
{{- $object := fromYaml . -}}
{{- if and (eq $object.kind "Service") (eq $object.metadata.name "pennant-gateway") $.Values.gatewayServiceType -}}
{{- $_ := set $object.spec "type" $.Values.gatewayServiceType -}}
{{- end -}}
{{- if or (ne $object.kind "APIService") $.Values.aggregatedAPI -}}
{{ include "pennant.objects" (toYaml $object) }}
{{- end -}}
{{- end -}}
{{- end -}}
{{- end }}
