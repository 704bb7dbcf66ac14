apiVersion: v1
kind: ServiceAccount
metadata: {name: pennant-hub, namespace: pennant-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: pennant-hub}
rules:
- apiGroups: [pennant.dev]
  resources: [bundles, clustersets, deliverywindows, fleets, notifications, placementdefaults, placements, placementsets, projectedstatuses, projections, projectiontallies, releases, replicatedresources, spokeclusters, spokeidentities]
  verbs: [get, list, watch, create, update, patch, delete, deletecollection]
- apiGroups: [pennant.dev]
  resources: [bundles/status, clustersets/status, fleets/status, notifications/status, placements/status, placementsets/status, projectedstatuses/status, projections/status, replicatedresources/status, spokeclusters/status]
  verbs: [get, update, patch]
# Some clusters ask for this of whoever sets an ownerReference with blockOwnerDeletion.
- apiGroups: [pennant.dev]
  resources: [placements/finalizers, projections/finalizers]
  verbs: [update]
# The hub cannot approve its own plans.
- apiGroups: [pennant.dev]
  resources: [approvals]
  verbs: [get, list, watch, delete]
- apiGroups: [source.toolkit.fluxcd.io]
  resources: [gitrepositories, ocirepositories]
  verbs: [get, list, watch, create, update, patch, delete]
- apiGroups: [source.toolkit.fluxcd.io]
  resources: [gitrepositories/status, ocirepositories/status]
  verbs: [get, update, patch]
# On a hub with Flux. Patch is to ask for a fetch.
- apiGroups: [source.toolkit.fluxcd.io]
  resources: [buckets]
  verbs: [get, list, watch, patch]
# To find Flux, ClusterProfiles and upsynced kinds, and to tell a deletion that someone meant from a CRD's teardown.
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  verbs: [get, list, watch]
# Sources' credentials and keys, webhook tokens, and what Placements take values from. The hub asks for each by its name.
- apiGroups: [""]
  resources: [configmaps, secrets]
  verbs: [get, watch]
# Each cluster's namespace. The hub never changes or deletes one.
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get, list, watch, create]
- apiGroups: ["", events.k8s.io]
  resources: [events]
  verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: pennant-hub}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: pennant-hub}
subjects:
- {kind: ServiceAccount, name: pennant-hub, namespace: pennant-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: pennant-hub, namespace: pennant-system}
rules:
# To spend join tokens.
- apiGroups: [""]
  resources: [secrets]
  verbs: [delete]
# The leader's Lease, and one for each replica, whose names are not known in advance.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, list, watch, create, update, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: pennant-hub, namespace: pennant-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: pennant-hub}
subjects:
- {kind: ServiceAccount, name: pennant-hub, namespace: pennant-system}
---
# Copies of a ReplicatedResource are read and written as its ServiceAccount. The hub has no rights of its own on them.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: pennant-hub-replication, namespace: fleet}
rules:
- apiGroups: [""]
  resources: [serviceaccounts]
  verbs: [get, impersonate]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: pennant-hub-replication, namespace: fleet}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: pennant-hub-replication}
subjects:
- {kind: ServiceAccount, name: pennant-hub, namespace: pennant-system}
---
# What a Projection may upsync: nothing, until an administrator labels a ClusterRole.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: pennant-hub-upsync}
aggregationRule:
  clusterRoleSelectors:
  - matchLabels: {pennant.dev/aggregate-to-upsync: "true"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: pennant-hub-upsync}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: pennant-hub-upsync}
subjects:
- {kind: ServiceAccount, name: pennant-hub, namespace: pennant-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: pennant-hub-clusterprofiles, namespace: fleet}
rules:
- apiGroups: [multicluster.x-k8s.io]
  resources: [clusterprofiles]
  verbs: [list, watch, create, update, delete]
- apiGroups: [multicluster.x-k8s.io]
  resources: [clusterprofiles/status]
  verbs: [update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: pennant-hub-clusterprofiles, namespace: fleet}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: pennant-hub-clusterprofiles}
subjects:
- {kind: ServiceAccount, name: pennant-hub, namespace: pennant-system}
