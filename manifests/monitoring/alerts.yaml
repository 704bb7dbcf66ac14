apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {name: pennant}
spec:
  groups:
  - name: pennant
    rules:
    - alert: PennantHasNoLeader
      # Only the leader exports this.
      expr: absent(pennant_clusters)
      for: 5m
      labels: {severity: critical}
      annotations:
        summary: No hub replica leads, so nothing new is delivered. Clusters keep what they run.
        description: Read the logs of deployment/pennant-hub in pennant-system.
    - alert: PennantClusterOffline
      expr: sum(pennant_clusters{state="offline"}) > 0
      for: 30m
      labels: {severity: warning}
      annotations:
        summary: A cluster that has joined is not connected.
        description: "kubectl get spokes shows which."
    - alert: PennantManyClustersOffline
      expr: (sum(pennant_clusters{state="offline"}) > 1) / sum(pennant_clusters{state!="not_joined"}) > 0.25
      for: 5m
      labels: {severity: critical}
      annotations:
        summary: Over a quarter of the fleet is not connected.
        description: Check the gateway's address and its load balancer.
    - alert: PennantSourceFailing
      expr: sum(pennant_objects{kind=~"GitRepository|OCIRepository", state!="ready"}) > 0
      for: 15m
      labels: {severity: warning}
      annotations:
        summary: A repository cannot be fetched. Its last good revision stays in force.
        description: "kubectl get gitrepositories,ocirepositories -A shows why."
    - alert: PennantCommitRefused
      expr: sum(pennant_objects{kind="Fleet", state="stalled"}) > 0
      for: 5m
      labels: {severity: warning}
      annotations:
        summary: A Fleet has refused its newest commit. The last good one stays in force.
        description: "kubectl get fleets -A names the file and the line."
    - alert: PennantPlacementStalled
      expr: sum(pennant_objects{kind="Placement", state="stalled"}) > 0
      for: 30m
      labels: {severity: warning}
      annotations:
        summary: A Placement will not become Ready unaided.
        description: "pennant status shows which, and why."
    - alert: PennantWorkloadDegraded
      # A crash loop is healthy for a moment after each restart, so look back over such a gap.
      expr: sum(max_over_time(pennant_degraded_bundles[2m])) > 0
      for: 5m
      labels: {severity: warning}
      annotations:
        summary: A workload that was healthy no longer is.
        description: "pennant status shows the cluster, the object and the cause."
    - alert: PennantRolloutHalted
      expr: sum(pennant_rollouts{state="halted"}) > 0
      for: 1m
      labels: {severity: warning}
      annotations:
        summary: A rollout has halted, or has been rolled back.
        description: "pennant status shows the clusters that failed. Push a fix, or run pennant retry."
    - alert: PennantApprovalWaiting
      expr: sum(pennant_rollouts{state="awaiting_approval"}) > 0
      for: 4h
      labels: {severity: info}
      annotations:
        summary: A stage, a mass withdrawal or a failover waits for approval.
        description: "pennant status shows what pennant approve would allow."
    - alert: PennantBundleRefused
      # A missing layer is left out, as the hub rebuilds it.
      expr: sum by (reason) (increase(pennant_bundles_refused_total{reason!="LayerMissing"}[15m])) > 0
      labels: {severity: warning}
      annotations:
        summary: An agent refused a bundle, and kept what it runs.
        description: Unless the hub was just restored or its keys rotated, find out who wrote to the Bundle or the store.
    - alert: PennantDriftKeepsReturning
      expr: sum(increase(pennant_drift_repairs_total[15m])) > 20
      for: 30m
      labels: {severity: warning}
      annotations:
        summary: Something keeps changing delivered objects.
        description: The Drifted condition of the Bundle names the object and the other writer.
    - alert: PennantStatusLagging
      expr: histogram_quantile(0.9, sum by (le) (rate(pennant_projection_lag_seconds_bucket[5m]))) > 10
      for: 10m
      labels: {severity: warning}
      annotations:
        summary: Status arrives faster than the hub's API server takes it.
        description: Narrow the Projections, or use mirror Fields.
  - name: pennant-notifications
    rules:
    - alert: PennantNotificationFailing
      expr: sum(pennant_objects{kind="Notification", state!="ready"}) > 0
      for: 10m
      labels: {severity: warning}
      annotations:
        summary: A Notification cannot deliver its messages, so someone is not being told.
        description: "kubectl get notifications.pennant.dev -A shows which, and why."
  # Each of these has the labels namespace and placement, to route it to a team by.
  - name: pennant-teams
    rules:
    - alert: PennantPlacementFailing
      # A crash loop is healthy for a moment after each restart, so look back over such a gap.
      expr: max by (namespace, placement) (max_over_time(pennant_placement_clusters{state=~"failed|degraded"}[2m])) > 0
      for: 5m
      labels: {severity: critical}
      annotations:
        summary: "{{ $labels.namespace }}/{{ $labels.placement }} has failed on some of its clusters."
        description: "pennant status {{ $labels.placement }} -n {{ $labels.namespace }} shows which, and why."
    - alert: PennantPlacementStopped
      expr: max by (namespace, placement) (pennant_placement_state{state=~"halted|rolled_back"})
      for: 1m
      labels: {severity: warning}
      annotations:
        summary: "The rollout of {{ $labels.namespace }}/{{ $labels.placement }} has halted, or has been rolled back."
        description: "pennant history {{ $labels.placement }} -n {{ $labels.namespace }} shows the change. Push a fix, or run pennant retry."
    - alert: PennantPlacementBlocked
      expr: max by (namespace, placement) (pennant_placement_state{state="stalled"})
      for: 30m
      labels: {severity: warning}
      annotations:
        summary: "{{ $labels.namespace }}/{{ $labels.placement }} will not become Ready unaided."
        description: "pennant status {{ $labels.placement }} -n {{ $labels.namespace }} shows why."
    - alert: PennantPlacementWaiting
      expr: max by (namespace, placement, state) (pennant_placement_state{state=~"awaiting_approval|held|suspended"})
      for: 4h
      labels: {severity: info}
      annotations:
        summary: "{{ $labels.namespace }}/{{ $labels.placement }} gets no change until someone acts: it is {{ $labels.state }}."
        description: "pennant status {{ $labels.placement }} -n {{ $labels.namespace }} shows what it waits for."
    - alert: PennantPlacementDrifted
      expr: max by (namespace, placement) (pennant_placement_clusters{state="drifted"}) > 0
      for: 30m
      labels: {severity: warning}
      annotations:
        summary: "Objects of {{ $labels.namespace }}/{{ $labels.placement }} differ from git."
        description: "pennant status {{ $labels.placement }} -n {{ $labels.namespace }} shows the clusters."
