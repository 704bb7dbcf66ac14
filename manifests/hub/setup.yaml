# `pennant-hub setup` creates the keys of a new hub. Nothing lets the hub change a Secret.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: pennant-hub-setup, namespace: pennant-system}
rules:
- apiGroups: [""]
  resources: [secrets]
  verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: pennant-hub-setup, namespace: pennant-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: pennant-hub-setup}
subjects:
- {kind: ServiceAccount, name: pennant-hub, namespace: pennant-system}
