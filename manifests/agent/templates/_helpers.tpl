{{/* The hub's and the agent's chart have the same copy of this file. */}}

{{- define "pennant.image" -}}
{{- $repository := .Values.imageMirror | default (index .Chart.Annotations "pennant.dev/image-repository") -}}
{{- if .Values.image -}}
{{ .Values.image }}
{{- else if $repository -}}
{{ $repository }}/{{ .Chart.Name }}:{{ .Chart.AppVersion }}
{{- else -}}
{{ .Chart.Name }}:unpublished
{{- end -}}
{{- end -}}

{{- define "pennant.proxyEnv" -}}
{{- if and .Values.proxy .Values.proxySecret }}{{ fail "set proxy or proxySecret, not both" }}{{ end -}}
{{- if or .Values.proxy .Values.proxySecret -}}
- name: HTTPS_PROXY
  {{- if .Values.proxy }}
  value: {{ quote .Values.proxy }}
  {{- else }}
  valueFrom: {secretKeyRef: {name: {{ quote .Values.proxySecret }}, key: url}}
  {{- end }}
- {name: HTTP_PROXY, value: $(HTTPS_PROXY)}
- {name: NO_PROXY, value: {{ list "$(KUBERNETES_SERVICE_HOST),.svc,.cluster.local" .Values.noProxy | compact | join "," | quote }}}
{{- end -}}
{{- end -}}

{{/* Lays the requests and limits over a container's. It takes the values and the container. */}}
{{- define "pennant.setResources" -}}
{{- $resources := (last .).resources -}}
{{- range $kind, $list := pick (first .) "requests" "limits" -}}
{{- range nospace $list | splitList "," | compact -}}
{{- $item := splitList "=" . -}}
{{- $_ := set $resources $kind (set (get $resources $kind | default dict) (first $item) (last $item)) -}}
{{- end -}}
{{- end -}}
{{- end -}}

{{/* Adds the extra flags to a container's. It takes the values and the container. */}}
{{- define "pennant.addArgs" -}}
{{- $container := last . -}}
{{- range regexFindAll `\S+` ((first .).extraArgs | default "") -1 -}}
{{- $flag := splitList "=" . | first -}}
{{- if or (eq $flag "--tunnel") (contains (print " " $flag "=") (print " " (join " " $container.args))) -}}
{{- fail (printf "extraArgs cannot hold %s, which is set already or has an option of its own" $flag) -}}
{{- end -}}
{{- $_ := set $container "args" (append $container.args .) -}}
{{- end -}}
{{- end -}}

{{/*
Prints the objects of one of the kustomize base's files. Helm must never delete a CRD or a Namespace: the fleet's
objects and keys would go with it.
*/}}
{{- define "pennant.objects" -}}
{{- range splitList "\n---\n" (print "\n" .) -}}
{{- with fromYaml . -}}
{{- if has .kind (list "CustomResourceDefinition" "Namespace") -}}
{{- $_ := set .metadata "annotations" (merge (dict "helm.sh/resource-policy" "keep") (.metadata.annotations | default dict)) -}}
{{- end }}
---
{{ toYaml . }}
{{- end -}}
{{- end -}}
{{- end -}}
