# Roles for people, to bind in one namespace. The viewer and editor are part of Kubernetes' view, edit and admin.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pennant-viewer
  labels: {rbac.authorization.k8s.io/aggregate-to-view: "true"}
rules:
- apiGroups: [pennant.dev]
  resources: [approvals, bundles, deliverywindows, fleets, notifications, placementdefaults, placements, placementsets, projectedstatuses, projections, projectiontallies, releases, replicatedresources]
  verbs: [get, list, watch]
- apiGroups: [source.toolkit.fluxcd.io]
  resources: [gitrepositories, ocirepositories]
  verbs: [get, list, watch]
# What the namespace may reach. The tunnel itself, clusters/proxy, is in no role by default.
- apiGroups: [proxy.pennant.dev]
  resources: [clusters]
  verbs: [get, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pennant-editor
  labels: {rbac.authorization.k8s.io/aggregate-to-edit: "true"}
rules:
- apiGroups: [pennant.dev]
  resources: [approvals, bundles, projectedstatuses, projectiontallies, releases]
  verbs: [get, list, watch]
- apiGroups: [pennant.dev]
  resources: [deliverywindows, fleets, notifications, placementdefaults, placements, placementsets, projections, replicatedresources]
  verbs: [get, list, watch, create, update, patch, delete, deletecollection]
- apiGroups: [source.toolkit.fluxcd.io]
  resources: [gitrepositories, ocirepositories]
  verbs: [get, list, watch, create, update, patch, delete, deletecollection]
# For a tenant's previews and logs. The hub refuses clusters/log in the namespace fleet.
- apiGroups: [proxy.pennant.dev]
  resources: [clusters]
  verbs: [get, list]
- apiGroups: [proxy.pennant.dev]
  resources: [clusters/log, clusters/values]
  verbs: [get]
---
# Part of admin, but not of edit: the right to approve is apart from the right to change.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pennant-approver
  labels: {rbac.authorization.k8s.io/aggregate-to-admin: "true"}
rules:
- apiGroups: [pennant.dev]
  resources: [bundles, placements, releases]
  verbs: [get, list, watch]
- apiGroups: [pennant.dev]
  resources: [approvals]
  verbs: [get, list, watch, create, delete]
# The clusters' labels say which are behind a gate.
- apiGroups: [proxy.pennant.dev]
  resources: [clusters]
  verbs: [get, list]
