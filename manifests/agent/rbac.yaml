apiVersion: v1
kind: ServiceAccount
metadata: {name: pennant-agent, namespace: pennant-agent}
---
# As strong as cluster-admin: a bundle may hold any kind, and RBAC can only be granted by one who holds it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: pennant-agent}
rules:
- apiGroups: ["*"]
  resources: ["*"]
  verbs: ["*"]
- nonResourceURLs: ["*"]
  verbs: ["*"]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: pennant-agent}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: pennant-agent}
subjects:
- {kind: ServiceAccount, name: pennant-agent, namespace: pennant-agent}
