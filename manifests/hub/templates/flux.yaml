{{- /* Flux's CRD, if the hub has none, or still has this release's own. One that drops out of a release is kept. */ -}}
{{- $wanted := .Values.gitRepositoryCRD -}}
{{- with (lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" "gitrepositories.source.toolkit.fluxcd.io").metadata -}}
{{- $standsIn := dig "annotations" "pennant.dev/stands-in-for-flux" "" . -}}
{{- $ours := eq (dig "annotations" "meta.helm.sh/release-name" "" .) $.Release.Name -}}
{{- $flux := eq (dig "labels" "app.kubernetes.io/part-of" "" .) "flux" -}}
{{- range list "ocirepositories" "buckets" -}}
{{- $flux = or $flux (lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" (print . ".source.toolkit.fluxcd.io")) -}}
{{- end -}}
{{- $wanted = and $wanted $standsIn $ours (not $flux) -}}
{{- end -}}
{{- if $wanted -}}
{{ include "pennant.objects" (.Files.Get "flux/source.toolkit.fluxcd.io_gitrepositories.yaml") }}
{{- end }}
