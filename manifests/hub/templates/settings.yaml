{{- with .Values.gatewayAddress }}
---
# `pennant join` puts this address in each token.
apiVersion: v1
kind: ConfigMap
metadata: {name: pennant-settings, namespace: pennant-system}
data:
  gatewayAddress: {{ quote . }}
{{- end }}
{{- with .Values.privateCA }}
{{- if contains "PRIVATE KEY" . }}{{ fail "privateCA holds a private key; give certificates only" }}{{ end }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: pennant-ca, namespace: pennant-system}
data:
  ca.crt: {{ quote . }}
{{- end }}
