---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: placements.pennant.dev
spec:
  group: pennant.dev
  names:
    categories:
    - pennant
    kind: Placement
    listKind: PlacementList
    plural: placements
    singular: placement
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.clusters.selected
      name: Selected
      type: integer
    - jsonPath: .status.clusters.ready
      name: Healthy
      type: integer
    - jsonPath: .status.clusters.failed
      name: Failed
      type: integer
    - jsonPath: .status.lastAttemptedRevision
      name: Revision
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Placement renders a template for each selected cluster and delivers
          it there.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: Spec says what goes where.
            properties:
              adoptionPolicy:
                default: Adopt
                description: |-
                  AdoptionPolicy says what happens to an object that already exists and that
                  no Placement owns. Adopt takes it over in place; Refuse reports a Conflict.
                enum:
                - Adopt
                - Refuse
                type: string
              clusters:
                description: Clusters selects where the template goes.
                properties:
                  all:
                    description: |-
                      All selects every cluster. An empty selector is refused, so that a slip
                      cannot mean the whole fleet.
                    type: boolean
                  clusterSetRef:
                    description: |-
                      ClusterSetRef names a ClusterSet. If there is none of that name, nothing is
                      delivered or withdrawn.
                    properties:
                      name:
                        description: Name of the object.
                        maxLength: 253
                        minLength: 1
                        type: string
                    required:
                    - name
                    type: object
                  names:
                    description: Names lists SpokeClusters by name.
                    items:
                      maxLength: 55
                      type: string
                    maxItems: 1000
                    minItems: 1
                    type: array
                    x-kubernetes-list-type: set
                  selector:
                    description: Selector matches the labels of SpokeClusters.
                    properties:
                      matchExpressions:
                        description: matchExpressions is a list of label selector
                          requirements. The requirements are ANDed.
                        items:
                          description: |-
                            A label selector requirement is a selector that contains values, a key, and an operator that
                            relates the key and values.
                          properties:
                            key:
                              description: key is the label key that the selector
                                applies to.
                              type: string
                            operator:
                              description: |-
                                operator represents a key's relationship to a set of values.
                                Valid operators are In, NotIn, Exists and DoesNotExist.
                              type: string
                            values:
                              description: |-
                                values is an array of string values. If the operator is In or NotIn,
                                the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                the values array must be empty. This array is replaced during a strategic
                                merge patch.
                              items:
                                type: string
                              type: array
                              x-kubernetes-list-type: atomic
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: |-
                          matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                          map is equivalent to an element of matchExpressions, whose key field is "key", the
                          operator is "In", and the values array contains only "value". The requirements are ANDed.
                        type: object
                    type: object
                    x-kubernetes-map-type: atomic
                    x-kubernetes-validations:
                    - message: 'an empty selector is refused: write all: true to select
                        every cluster'
                      rule: (has(self.matchLabels) && size(self.matchLabels) > 0)
                        || (has(self.matchExpressions) && size(self.matchExpressions)
                        > 0)
                  where:
                    description: |-
                      Where is a CEL condition over cluster. A reported property admits a cluster
                      to a Placement, but never evicts it.
                    maxLength: 4096
                    minLength: 1
                    type: string
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-validations:
                - message: 'select clusters with selector, names, clusterSetRef or
                    where, or write all: true'
                  rule: (has(self.all) && self.all) || has(self.selector) || has(self.names)
                    || has(self.clusterSetRef) || has(self.where)
              deletionPolicy:
                default: Delete
                description: |-
                  DeletionPolicy says what happens on a cluster that the Placement leaves.
                  Delete removes its objects; Orphan leaves them running, unmanaged.
                enum:
                - Delete
                - Orphan
                type: string
              dependsOn:
                description: |-
                  DependsOn names Placements that must be Ready on the same cluster, at their
                  current content, before this one changes there.
                items:
                  description: LocalReference names an object in the same namespace,
                    or a cluster-scoped one.
                  properties:
                    name:
                      description: Name of the object.
                      maxLength: 253
                      minLength: 1
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              emptyPolicy:
                default: Hold
                description: |-
                  EmptyPolicy says what a template that renders nothing means. Hold keeps
                  what the clusters run; Prune removes it.
                enum:
                - Hold
                - Prune
                type: string
              healthChecks:
                description: HealthChecks replace the built-in health rules for some
                  kinds.
                items:
                  description: HealthCheck gives the health rules for one kind.
                  properties:
                    apiVersion:
                      description: APIVersion of the kind.
                      maxLength: 317
                      minLength: 1
                      type: string
                    current:
                      description: Current is true when the object is healthy.
                      maxLength: 4096
                      minLength: 1
                      type: string
                    failed:
                      description: Failed is true when it will not get there unaided.
                      maxLength: 4096
                      type: string
                    inProgress:
                      description: InProgress is true while it is on its way.
                      maxLength: 4096
                      type: string
                    kind:
                      description: Kind to judge.
                      maxLength: 63
                      minLength: 1
                      type: string
                  required:
                  - apiVersion
                  - current
                  - kind
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - apiVersion
                - kind
                x-kubernetes-list-type: map
              historyLimit:
                description: HistoryLimit is how many Releases are kept. The default
                  is 50.
                format: int32
                maximum: 200
                minimum: 1
                type: integer
              mode:
                default: Enforce
                description: |-
                  Mode says what the agent may write. Enforce also repairs drift.
                  ApplyOnChange reports drift and leaves it. Observe writes nothing, and
                  reports what would change.
                enum:
                - Enforce
                - ApplyOnChange
                - Observe
                type: string
              overrides:
                description: Overrides change values and add patches for some clusters,
                  in order.
                items:
                  description: Override changes a Placement for the clusters that
                    match its selector.
                  properties:
                    patches:
                      description: Patches are applied after the template's own.
                      items:
                        description: Patch is an inline kustomize patch.
                        properties:
                          patch:
                            description: Patch is a strategic merge patch or a JSON
                              6902 patch, as YAML or JSON text.
                            maxLength: 65536
                            minLength: 1
                            type: string
                          target:
                            description: |-
                              Target selects the objects to patch. A strategic merge patch that names
                              its object needs none.
                            properties:
                              annotationSelector:
                                description: AnnotationSelector matches annotations,
                                  in kubectl's syntax.
                                maxLength: 1024
                                type: string
                              group:
                                description: Group is the API group.
                                maxLength: 253
                                type: string
                              kind:
                                description: Kind is the kind.
                                maxLength: 253
                                type: string
                              labelSelector:
                                description: LabelSelector matches labels, in kubectl's
                                  syntax.
                                maxLength: 1024
                                type: string
                              name:
                                description: Name is a regular expression over the
                                  name.
                                maxLength: 1024
                                type: string
                              namespace:
                                description: Namespace is a regular expression over
                                  the namespace.
                                maxLength: 1024
                                type: string
                              version:
                                description: Version is the API version.
                                maxLength: 253
                                type: string
                            type: object
                        required:
                        - patch
                        type: object
                      maxItems: 64
                      type: array
                      x-kubernetes-list-type: atomic
                    selector:
                      description: Selector matches the labels of SpokeClusters.
                      properties:
                        matchExpressions:
                          description: matchExpressions is a list of label selector
                            requirements. The requirements are ANDed.
                          items:
                            description: |-
                              A label selector requirement is a selector that contains values, a key, and an operator that
                              relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector
                                  applies to.
                                type: string
                              operator:
                                description: |-
                                  operator represents a key's relationship to a set of values.
                                  Valid operators are In, NotIn, Exists and DoesNotExist.
                                type: string
                              values:
                                description: |-
                                  values is an array of string values. If the operator is In or NotIn,
                                  the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                  the values array must be empty. This array is replaced during a strategic
                                  merge patch.
                                items:
                                  type: string
                                type: array
                                x-kubernetes-list-type: atomic
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                          x-kubernetes-list-type: atomic
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: |-
                            matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                            map is equivalent to an element of matchExpressions, whose key field is "key", the
                            operator is "In", and the values array contains only "value". The requirements are ANDed.
                          type: object
                      type: object
                      x-kubernetes-map-type: atomic
                    values:
                      description: 'Values are merged over the Placement''s: maps
                        merge, lists replace.'
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - selector
                  type: object
                maxItems: 256
                type: array
                x-kubernetes-list-type: atomic
              pruneLimit:
                anyOf:
                - type: integer
                - type: string
                description: |-
                  PruneLimit is the most objects that one change may delete from a cluster without
                  an Approval: a number, or a percentage of those that it runs. The default is no limit.
                pattern: ^(100|[1-9]?[0-9])%$
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: must be a number, or a percentage such as 50%
                  rule: type(self) != int || (self >= 0 && self <= 1000000)
              removalLimit:
                description: |-
                  RemovalLimit is the most clusters that one change may withdraw from
                  without an Approval. The default is 10.
                format: int32
                minimum: 0
                type: integer
              rollout:
                description: |-
                  Rollout takes changes through the fleet in stages. If omitted, they go
                  everywhere at once, with no timeout.
                properties:
                  failurePolicy:
                    default: Halt
                    description: |-
                      FailurePolicy says what happens then. Halt changes no further cluster.
                      Rollback also returns each updated cluster to its last healthy content.
                    enum:
                    - Halt
                    - Rollback
                    type: string
                  maxFailures:
                    anyOf:
                    - type: integer
                    - type: string
                    default: 0
                    description: |-
                      MaxFailures is how many clusters may fail before the rollout stops: a
                      number, or a percentage of the selected clusters, rounded down.
                    pattern: ^(100|[1-9]?[0-9])%$
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a number, or a percentage such as 5%
                      rule: type(self) != int || (self >= 0 && self <= 1000000)
                  minHealthyTime:
                    default: 10s
                    description: |-
                      MinHealthyTime is how long workloads must stay healthy before their cluster counts as
                      Ready. One that fails sooner passes no stage, and no rollback returns to it. The
                      default also holds for a Placement without a rollout.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration, such as 10s or 2m
                      rule: duration(self) >= duration('0s')
                  stages:
                    description: Stages go in order. A cluster joins the first that
                      matches, and the rest go last.
                    items:
                      description: Stage is one step of a rollout.
                      properties:
                        approval:
                          default: Automatic
                          description: Approval set to Manual makes the stage wait
                            for an Approval of each change.
                          enum:
                          - Automatic
                          - Manual
                          type: string
                        checks:
                          description: Checks are run by each updated cluster's agent,
                            as the grant's identity, throughout the soak.
                          items:
                            description: Check is a question that each updated cluster
                              of a stage asks its own Prometheus.
                            properties:
                              failureLimit:
                                default: 1
                                description: FailureLimit is how many measurements
                                  may fail. One more fails the cluster.
                                format: int32
                                maximum: 1000
                                minimum: 0
                                type: integer
                              interval:
                                default: 30s
                                description: Interval is the time between measurements.
                                maxLength: 32
                                pattern: ^([0-9]{1,5}(\.[0-9]{1,9})?(ms|s|m|h)){1,4}$
                                type: string
                              name:
                                description: Name identifies it in status.
                                maxLength: 63
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                type: string
                              pass:
                                description: Pass is a CEL condition over result,
                                  a number. No data never passes.
                                maxLength: 1024
                                minLength: 1
                                type: string
                              prometheus:
                                description: Prometheus says what to ask, and where.
                                properties:
                                  query:
                                    description: Query is PromQL.
                                    maxLength: 4096
                                    minLength: 1
                                    type: string
                                  service:
                                    description: Service is where Prometheus listens.
                                      The agent reaches it through the cluster's API
                                      server.
                                    properties:
                                      name:
                                        description: Name of the Service.
                                        maxLength: 63
                                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                        type: string
                                      namespace:
                                        description: Namespace of the Service.
                                        maxLength: 63
                                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                        type: string
                                      port:
                                        description: Port is the number of one of
                                          its ports.
                                        format: int32
                                        maximum: 65535
                                        minimum: 1
                                        type: integer
                                    required:
                                    - name
                                    - namespace
                                    - port
                                    type: object
                                required:
                                - query
                                - service
                                type: object
                            required:
                            - name
                            - pass
                            - prometheus
                            type: object
                          maxItems: 8
                          type: array
                          x-kubernetes-list-map-keys:
                          - name
                          x-kubernetes-list-type: map
                        maxConcurrent:
                          anyOf:
                          - type: integer
                          - type: string
                          description: |-
                            MaxConcurrent is how many of its clusters may be changing at once: a
                            number, or a percentage of them, rounded down to at least one. The default is all.
                          pattern: ^(100|[1-9][0-9]?)%$
                          x-kubernetes-int-or-string: true
                          x-kubernetes-validations:
                          - message: must be at least 1, or a percentage such as 25%
                            rule: type(self) != int || (self >= 1 && self <= 1000000)
                        name:
                          description: Name is also the gate that an Approval names.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                          x-kubernetes-validations:
                          - message: removal is the name of the gate for withdrawals
                            rule: self != 'removal'
                        selector:
                          description: |-
                            Selector matches the labels of SpokeClusters. Without one, the stage takes
                            all that no earlier stage has.
                          properties:
                            matchExpressions:
                              description: matchExpressions is a list of label selector
                                requirements. The requirements are ANDed.
                              items:
                                description: |-
                                  A label selector requirement is a selector that contains values, a key, and an operator that
                                  relates the key and values.
                                properties:
                                  key:
                                    description: key is the label key that the selector
                                      applies to.
                                    type: string
                                  operator:
                                    description: |-
                                      operator represents a key's relationship to a set of values.
                                      Valid operators are In, NotIn, Exists and DoesNotExist.
                                    type: string
                                  values:
                                    description: |-
                                      values is an array of string values. If the operator is In or NotIn,
                                      the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                      the values array must be empty. This array is replaced during a strategic
                                      merge patch.
                                    items:
                                      type: string
                                    type: array
                                    x-kubernetes-list-type: atomic
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                              x-kubernetes-list-type: atomic
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: |-
                                matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                map is equivalent to an element of matchExpressions, whose key field is "key", the
                                operator is "In", and the values array contains only "value". The requirements are ANDed.
                              type: object
                          type: object
                          x-kubernetes-map-type: atomic
                        soak:
                          description: Soak is how long its clusters must stay healthy
                            before the next stage starts.
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration, such as 90s or 10m
                            rule: duration(self) >= duration('0s')
                      required:
                      - name
                      type: object
                    maxItems: 16
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  timeout:
                    default: 10m
                    description: Timeout is how long a connected cluster may take
                      to become healthy.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration above zero, such as 90s or 10m
                      rule: duration(self) > duration('0s')
                type: object
                x-kubernetes-map-type: atomic
              scheduling:
                description: Scheduling chooses some of the selected clusters, in
                  place of all.
                properties:
                  count:
                    description: Count is how many clusters to choose.
                    format: int32
                    minimum: 1
                    type: integer
                  failoverAfter:
                    description: |-
                      FailoverAfter is how long a chosen cluster may be offline before another takes its
                      place. If omitted, an offline cluster is never replaced.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration above zero, such as 10m
                      rule: duration(self) > duration('0s')
                  spreadBy:
                    description: SpreadBy is a cluster label. New choices go to its
                      least used value.
                    maxLength: 317
                    type: string
                required:
                - count
                type: object
                x-kubernetes-map-type: atomic
              sourceRef:
                description: |-
                  SourceRef is the repository that holds the template. If omitted, it is the
                  commit of the Fleet that manages this Placement.
                properties:
                  kind:
                    description: Kind of the source. Bucket needs Flux's source-controller
                      on the hub.
                    enum:
                    - GitRepository
                    - OCIRepository
                    - Bucket
                    type: string
                  name:
                    description: Name of the source.
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - kind
                - name
                type: object
              substitute:
                description: Substitute replaces ${NAME}, as the postBuild of a Flux
                  Kustomization does.
                properties:
                  allowUnset:
                    description: |-
                      AllowUnset makes a variable with neither a value nor a default empty, as Flux does. Otherwise, if from is set,
                      such a variable is an error, and the cluster keeps what it runs.
                    type: boolean
                  from:
                    description: From gives a variable for each key. Later ones win.
                    items:
                      description: DataReference names a Secret or a ConfigMap in
                        the Placement's own hub namespace.
                      properties:
                        kind:
                          description: Kind is Secret or ConfigMap. What a Secret
                            holds is treated as decrypted files are.
                          enum:
                          - Secret
                          - ConfigMap
                          type: string
                        name:
                          description: Name of the object.
                          maxLength: 253
                          minLength: 1
                          type: string
                        optional:
                          description: Optional passes over an object or a key that
                            does not exist. Otherwise the clusters keep what they
                            run.
                          type: boolean
                      required:
                      - kind
                      - name
                      type: object
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                  variables:
                    additionalProperties:
                      type: string
                    description: Variables win over those of from. Their values may
                      hold expressions over cluster.
                    maxProperties: 1024
                    type: object
                type: object
              suspend:
                description: 'Suspend freezes the Placement: nothing new is delivered
                  or withdrawn.'
                type: boolean
              template:
                description: Template is what to render. Its strings may hold expressions.
                properties:
                  chart:
                    description: Chart is a Helm chart in a chart repository or OCI
                      registry, instead of path.
                    properties:
                      name:
                        description: Name is the chart's name.
                        maxLength: 1024
                        minLength: 1
                        type: string
                      secretRef:
                        description: |-
                          SecretRef names a Secret with username and password, or .dockerconfigjson,
                          and with ca.crt, tls.crt and tls.key as needed.
                        properties:
                          name:
                            description: Name of the object.
                            maxLength: 253
                            minLength: 1
                            type: string
                        required:
                        - name
                        type: object
                      url:
                        description: |-
                          URL is that of an HTTP chart repository, or oci:// and the registry path
                          that holds the chart, without the chart's name.
                        maxLength: 2048
                        minLength: 1
                        type: string
                      version:
                        description: Version is an exact version, such as 1.2.3.
                        maxLength: 1024
                        minLength: 1
                        type: string
                      versionRange:
                        description: VersionRange, such as ">=6.0.0 <7", is the range
                          within which pennant update moves version.
                        maxLength: 256
                        type: string
                      workloadIdentity:
                        description: |-
                          WorkloadIdentity logs in to an oci:// registry with the hub's cloud identity,
                          in place of secretRef. A namespace other than fleet needs a grant that allows it.
                        type: boolean
                    required:
                    - name
                    - url
                    - version
                    type: object
                  components:
                    description: |-
                      Components are folders of kustomize components, from the repository's root. They are
                      applied in order, before the patches.
                    items:
                      maxLength: 1024
                      minLength: 1
                      type: string
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                  conventions:
                    description: |-
                      Conventions names the tool whose annotations for hooks, waves and applying are honoured.
                      Those that protect an object from deletion always are.
                    enum:
                    - ArgoCD
                    - Flux
                    type: string
                  decryption:
                    description: Decryption lets the template read encrypted files.
                    properties:
                      provider:
                        description: Provider is the format of the files.
                        enum:
                        - SOPS
                        type: string
                      secretRef:
                        description: SecretRef names a Secret whose keys that end
                          in .agekey hold age private keys.
                        properties:
                          name:
                            description: Name of the object.
                            maxLength: 253
                            minLength: 1
                            type: string
                        required:
                        - name
                        type: object
                    required:
                    - provider
                    - secretRef
                    type: object
                  defaultNamespace:
                    description: |-
                      DefaultNamespace is given to namespaced objects that name none, and is
                      created if missing. Without it they go to the namespace "default". It is
                      also a chart's release namespace.
                    maxLength: 1024
                    type: string
                  extraPaths:
                    description: |-
                      ExtraPaths are folders of manifests or kustomizations, from the repository's root, that are
                      delivered beside what path or chart gives.
                    items:
                      maxLength: 1024
                      minLength: 1
                      type: string
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                  helm:
                    description: Helm says how to render a chart, whether path or
                      chart names it.
                    properties:
                      ignoreMissingValuesFiles:
                        description: IgnoreMissingValuesFiles passes over those that
                          do not exist.
                        type: boolean
                      releaseName:
                        description: ReleaseName is the chart's .Release.Name. The
                          default is the Placement's name.
                        maxLength: 1024
                        type: string
                      skipCRDs:
                        description: SkipCRDs leaves out the chart's folder crds.
                        type: boolean
                      valuesFiles:
                        description: |-
                          ValuesFiles are paths from the repository's root. They are merged in order
                          over the chart's own values, and the Placement's values over them.
                        items:
                          maxLength: 1024
                          minLength: 1
                          type: string
                        maxItems: 32
                        type: array
                        x-kubernetes-list-type: atomic
                    type: object
                  patches:
                    description: Patches are kustomize patches, applied to what the
                      path or chart gives.
                    items:
                      description: Patch is an inline kustomize patch.
                      properties:
                        patch:
                          description: Patch is a strategic merge patch or a JSON
                            6902 patch, as YAML or JSON text.
                          maxLength: 65536
                          minLength: 1
                          type: string
                        target:
                          description: |-
                            Target selects the objects to patch. A strategic merge patch that names
                            its object needs none.
                          properties:
                            annotationSelector:
                              description: AnnotationSelector matches annotations,
                                in kubectl's syntax.
                              maxLength: 1024
                              type: string
                            group:
                              description: Group is the API group.
                              maxLength: 253
                              type: string
                            kind:
                              description: Kind is the kind.
                              maxLength: 253
                              type: string
                            labelSelector:
                              description: LabelSelector matches labels, in kubectl's
                                syntax.
                              maxLength: 1024
                              type: string
                            name:
                              description: Name is a regular expression over the name.
                              maxLength: 1024
                              type: string
                            namespace:
                              description: Namespace is a regular expression over
                                the namespace.
                              maxLength: 1024
                              type: string
                            version:
                              description: Version is the API version.
                              maxLength: 253
                              type: string
                          type: object
                      required:
                      - patch
                      type: object
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: atomic
                  path:
                    description: |-
                      Path is a folder, from the repository's root, with a kustomization, a Helm
                      chart or plain manifests.
                    maxLength: 1024
                    minLength: 1
                    type: string
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-validations:
                - message: set either path or chart
                  rule: has(self.path) != has(self.chart)
              values:
                description: |-
                  Values are read by expressions as values. Their strings may hold
                  expressions over cluster.
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-preserve-unknown-fields: true
              valuesFrom:
                description: ValuesFrom are merged in order, and values over them.
                items:
                  description: ValuesReference takes values from one key of a Secret
                    or a ConfigMap.
                  properties:
                    key:
                      description: Key holds YAML values or, with targetPath, one
                        value. The default is values.yaml.
                      maxLength: 253
                      type: string
                    kind:
                      description: Kind is Secret or ConfigMap. What a Secret holds
                        is treated as decrypted files are.
                      enum:
                      - Secret
                      - ConfigMap
                      type: string
                    name:
                      description: Name of the object.
                      maxLength: 253
                      minLength: 1
                      type: string
                    optional:
                      description: Optional passes over an object or a key that does
                        not exist. Otherwise the clusters keep what they run.
                      type: boolean
                    targetPath:
                      description: TargetPath is where the value goes, such as db.password.
                      maxLength: 1024
                      type: string
                  required:
                  - kind
                  - name
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-type: atomic
            required:
            - clusters
            - template
            type: object
          status:
            default:
              observedGeneration: -1
            description: Status sums up the selected clusters.
            properties:
              approvedRemoval:
                description: ApprovedRemoval is set while approved withdrawals wait
                  for their DeliveryWindows.
                properties:
                  clusters:
                    description: Clusters is the most that it may still withdraw from.
                    format: int32
                    type: integer
                  planDigest:
                    description: PlanDigest identifies the change.
                    maxLength: 128
                    type: string
                required:
                - clusters
                - planDigest
                type: object
              clusters:
                default: {}
                description: Clusters counts the selected clusters by state.
                properties:
                  degraded:
                    description: Degraded clusters were healthy at their content,
                      and have not been for over 30 seconds.
                    format: int32
                    type: integer
                  drifted:
                    description: Drifted clusters report objects that differ from
                      git and stay so, or that others keep changing.
                    format: int32
                    type: integer
                  failed:
                    default: 0
                    description: Failed clusters could not render, verify or apply
                      it, or it is unhealthy there.
                    format: int32
                    type: integer
                  ready:
                    default: 0
                    description: Ready clusters are healthy at the current content.
                    format: int32
                    type: integer
                  selected:
                    default: 0
                    description: Selected is the number of clusters that the Placement
                      selects.
                    format: int32
                    type: integer
                  unknown:
                    default: 0
                    description: Unknown clusters are offline, have not joined, or
                      cannot be read by their agent.
                    format: int32
                    type: integer
                  updated:
                    default: 0
                    description: Updated clusters have accepted the current content.
                    format: int32
                    type: integer
                type: object
              conditions:
                description: Conditions are the object's current conditions.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              defaults:
                description: Defaults are the fields that PlacementDefaults have filled
                  in.
                properties:
                  from:
                    description: From names the PlacementDefaults that they come from.
                    items:
                      type: string
                    maxItems: 4
                    type: array
                    x-kubernetes-list-type: atomic
                  healthChecks:
                    description: HealthChecks stand in for spec.healthChecks.
                    items:
                      description: HealthCheck gives the health rules for one kind.
                      properties:
                        apiVersion:
                          description: APIVersion of the kind.
                          maxLength: 317
                          minLength: 1
                          type: string
                        current:
                          description: Current is true when the object is healthy.
                          maxLength: 4096
                          minLength: 1
                          type: string
                        failed:
                          description: Failed is true when it will not get there unaided.
                          maxLength: 4096
                          type: string
                        inProgress:
                          description: InProgress is true while it is on its way.
                          maxLength: 4096
                          type: string
                        kind:
                          description: Kind to judge.
                          maxLength: 63
                          minLength: 1
                          type: string
                      required:
                      - apiVersion
                      - current
                      - kind
                      type: object
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                  pruneLimit:
                    anyOf:
                    - type: integer
                    - type: string
                    description: PruneLimit stands in for spec.pruneLimit.
                    x-kubernetes-int-or-string: true
                  removalLimit:
                    description: RemovalLimit stands in for spec.removalLimit.
                    format: int32
                    type: integer
                  rollout:
                    description: Rollout stands in for spec.rollout.
                    properties:
                      failurePolicy:
                        default: Halt
                        description: |-
                          FailurePolicy says what happens then. Halt changes no further cluster.
                          Rollback also returns each updated cluster to its last healthy content.
                        enum:
                        - Halt
                        - Rollback
                        type: string
                      maxFailures:
                        anyOf:
                        - type: integer
                        - type: string
                        default: 0
                        description: |-
                          MaxFailures is how many clusters may fail before the rollout stops: a
                          number, or a percentage of the selected clusters, rounded down.
                        pattern: ^(100|[1-9]?[0-9])%$
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: must be a number, or a percentage such as 5%
                          rule: type(self) != int || (self >= 0 && self <= 1000000)
                      minHealthyTime:
                        default: 10s
                        description: |-
                          MinHealthyTime is how long workloads must stay healthy before their cluster counts as
                          Ready. One that fails sooner passes no stage, and no rollback returns to it. The
                          default also holds for a Placement without a rollout.
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration, such as 10s or 2m
                          rule: duration(self) >= duration('0s')
                      stages:
                        description: Stages go in order. A cluster joins the first
                          that matches, and the rest go last.
                        items:
                          description: Stage is one step of a rollout.
                          properties:
                            approval:
                              default: Automatic
                              description: Approval set to Manual makes the stage
                                wait for an Approval of each change.
                              enum:
                              - Automatic
                              - Manual
                              type: string
                            checks:
                              description: Checks are run by each updated cluster's
                                agent, as the grant's identity, throughout the soak.
                              items:
                                description: Check is a question that each updated
                                  cluster of a stage asks its own Prometheus.
                                properties:
                                  failureLimit:
                                    default: 1
                                    description: FailureLimit is how many measurements
                                      may fail. One more fails the cluster.
                                    format: int32
                                    maximum: 1000
                                    minimum: 0
                                    type: integer
                                  interval:
                                    default: 30s
                                    description: Interval is the time between measurements.
                                    maxLength: 32
                                    pattern: ^([0-9]{1,5}(\.[0-9]{1,9})?(ms|s|m|h)){1,4}$
                                    type: string
                                  name:
                                    description: Name identifies it in status.
                                    maxLength: 63
                                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                    type: string
                                  pass:
                                    description: Pass is a CEL condition over result,
                                      a number. No data never passes.
                                    maxLength: 1024
                                    minLength: 1
                                    type: string
                                  prometheus:
                                    description: Prometheus says what to ask, and
                                      where.
                                    properties:
                                      query:
                                        description: Query is PromQL.
                                        maxLength: 4096
                                        minLength: 1
                                        type: string
                                      service:
                                        description: Service is where Prometheus listens.
                                          The agent reaches it through the cluster's
                                          API server.
                                        properties:
                                          name:
                                            description: Name of the Service.
                                            maxLength: 63
                                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                            type: string
                                          namespace:
                                            description: Namespace of the Service.
                                            maxLength: 63
                                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                            type: string
                                          port:
                                            description: Port is the number of one
                                              of its ports.
                                            format: int32
                                            maximum: 65535
                                            minimum: 1
                                            type: integer
                                        required:
                                        - name
                                        - namespace
                                        - port
                                        type: object
                                    required:
                                    - query
                                    - service
                                    type: object
                                required:
                                - name
                                - pass
                                - prometheus
                                type: object
                              maxItems: 8
                              type: array
                              x-kubernetes-list-map-keys:
                              - name
                              x-kubernetes-list-type: map
                            maxConcurrent:
                              anyOf:
                              - type: integer
                              - type: string
                              description: |-
                                MaxConcurrent is how many of its clusters may be changing at once: a
                                number, or a percentage of them, rounded down to at least one. The default is all.
                              pattern: ^(100|[1-9][0-9]?)%$
                              x-kubernetes-int-or-string: true
                              x-kubernetes-validations:
                              - message: must be at least 1, or a percentage such
                                  as 25%
                                rule: type(self) != int || (self >= 1 && self <= 1000000)
                            name:
                              description: Name is also the gate that an Approval
                                names.
                              maxLength: 63
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                              type: string
                              x-kubernetes-validations:
                              - message: removal is the name of the gate for withdrawals
                                rule: self != 'removal'
                            selector:
                              description: |-
                                Selector matches the labels of SpokeClusters. Without one, the stage takes
                                all that no earlier stage has.
                              properties:
                                matchExpressions:
                                  description: matchExpressions is a list of label
                                    selector requirements. The requirements are ANDed.
                                  items:
                                    description: |-
                                      A label selector requirement is a selector that contains values, a key, and an operator that
                                      relates the key and values.
                                    properties:
                                      key:
                                        description: key is the label key that the
                                          selector applies to.
                                        type: string
                                      operator:
                                        description: |-
                                          operator represents a key's relationship to a set of values.
                                          Valid operators are In, NotIn, Exists and DoesNotExist.
                                        type: string
                                      values:
                                        description: |-
                                          values is an array of string values. If the operator is In or NotIn,
                                          the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                          the values array must be empty. This array is replaced during a strategic
                                          merge patch.
                                        items:
                                          type: string
                                        type: array
                                        x-kubernetes-list-type: atomic
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                  x-kubernetes-list-type: atomic
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  description: |-
                                    matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                    map is equivalent to an element of matchExpressions, whose key field is "key", the
                                    operator is "In", and the values array contains only "value". The requirements are ANDed.
                                  type: object
                              type: object
                              x-kubernetes-map-type: atomic
                            soak:
                              description: Soak is how long its clusters must stay
                                healthy before the next stage starts.
                              maxLength: 32
                              type: string
                              x-kubernetes-validations:
                              - message: must be a duration, such as 90s or 10m
                                rule: duration(self) >= duration('0s')
                          required:
                          - name
                          type: object
                        maxItems: 16
                        type: array
                        x-kubernetes-list-map-keys:
                        - name
                        x-kubernetes-list-type: map
                      timeout:
                        default: 10m
                        description: Timeout is how long a connected cluster may take
                          to become healthy.
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration above zero, such as 90s or 10m
                          rule: duration(self) > duration('0s')
                    type: object
                    x-kubernetes-map-type: atomic
                required:
                - from
                type: object
              failedOver:
                description: |-
                  FailedOver are the clusters that have lost their place by being offline, and have yet to
                  be withdrawn from. Connecting again does not give it back.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              lastAttemptedRevision:
                description: LastAttemptedRevision is the source revision that was
                  last planned.
                maxLength: 512
                type: string
              lastFleetRevision:
                description: |-
                  LastFleetRevision is the commit of the managing Fleet from which this spec
                  and the clusters' labels were last planned.
                maxLength: 512
                type: string
              lastReadyRevision:
                description: LastReadyRevision is the last source revision at which
                  it was Ready.
                maxLength: 512
                type: string
              observedGeneration:
                description: ObservedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
              pendingApproval:
                description: PendingApproval is set while a change waits for an Approval.
                properties:
                  gate:
                    description: Gate is what holds the change.
                    maxLength: 128
                    type: string
                  planDigest:
                    description: PlanDigest identifies the held change.
                    maxLength: 128
                    type: string
                required:
                - gate
                - planDigest
                type: object
              problems:
                description: Problems is a sample of the clusters that are not ready,
                  failures first.
                items:
                  description: ClusterProblem says what is wrong on one cluster.
                  properties:
                    cluster:
                      description: Cluster is the SpokeCluster's name.
                      maxLength: 55
                      type: string
                    message:
                      description: Message explains the cause.
                      maxLength: 2048
                      type: string
                    reason:
                      description: Reason is the cause in one word.
                      maxLength: 128
                      type: string
                  required:
                  - cluster
                  - reason
                  type: object
                maxItems: 10
                type: array
                x-kubernetes-list-map-keys:
                - cluster
                x-kubernetes-list-type: map
              prune:
                description: Prune is the state of the gate that pruneLimit sets.
                properties:
                  cause:
                    description: Cause says what the change would delete, while it
                      is held.
                    maxLength: 2048
                    type: string
                  covers:
                    description: |-
                      Covers has eight bytes for each cluster of that change: a hash of its name, and of its
                      content before and after. So an Approval outlasts clusters that come and go.
                    format: byte
                    type: string
                  limit:
                    anyOf:
                    - type: integer
                    - type: string
                    description: |-
                      Limit is the pruneLimit under which the last change went ahead. The next must keep
                      to it as well as to its own, so that no commit lifts the limit for itself.
                    x-kubernetes-int-or-string: true
                  planDigest:
                    description: PlanDigest identifies the change that is held, or
                      is approved and has yet to reach some cluster.
                    maxLength: 128
                    type: string
                type: object
              release:
                description: Release is the number of its newest Release.
                format: int64
                type: integer
              rollout:
                description: Rollout is where the latest change stands.
                properties:
                  attempt:
                    description: Attempt identifies the last retry that was acted
                      on.
                    maxLength: 64
                    type: string
                  cause:
                    description: Cause says why it was halted or rolled back.
                    maxLength: 2048
                    type: string
                  handledRollback:
                    description: HandledRollback is the last value of pennant.dev/rollback
                      that was seen.
                    maxLength: 256
                    type: string
                  id:
                    description: ID marks the Bundles that this rollout has signed.
                    maxLength: 128
                    type: string
                  phase:
                    description: Phase is where the change stands.
                    enum:
                    - Progressing
                    - Complete
                    - Halted
                    - RollingBack
                    - RolledBack
                    type: string
                  planDigest:
                    description: PlanDigest identifies what each cluster is to run.
                    maxLength: 128
                    type: string
                  rollbacks:
                    description: Rollbacks are those in force that name a Release
                      or a cluster.
                    items:
                      description: RollbackTarget says what a cluster, or all of them,
                        is rolled back to.
                      properties:
                        cluster:
                          description: Cluster is empty for all that have no entry
                            of their own.
                          maxLength: 55
                          type: string
                        from:
                          description: |-
                            From identifies what git had for the cluster. The entry ends when that changes,
                            unless the cluster is held.
                          maxLength: 64
                          type: string
                        release:
                          description: Release is the number of a Release. Without
                            it, the target is the last healthy content.
                          format: int64
                          type: integer
                      type: object
                    maxItems: 256
                    type: array
                    x-kubernetes-list-type: atomic
                  settled:
                    description: Settled is true while no connected cluster is changing
                      or waiting to.
                    type: boolean
                  skipDigest:
                    description: |-
                      SkipDigest is what an Approval must name to skip a stage. It is new for each
                      change, even one that brings back earlier content.
                    maxLength: 128
                    type: string
                  stages:
                    description: Stages has an entry for each stage, and one named
                      "(rest)" if some cluster is in none.
                    items:
                      description: StageStatus is where one stage stands.
                      properties:
                        clusters:
                          default: {}
                          description: Clusters counts its clusters by state.
                          properties:
                            degraded:
                              description: Degraded clusters were healthy at their
                                content, and have not been for over 30 seconds.
                              format: int32
                              type: integer
                            drifted:
                              description: Drifted clusters report objects that differ
                                from git and stay so, or that others keep changing.
                              format: int32
                              type: integer
                            failed:
                              default: 0
                              description: Failed clusters could not render, verify
                                or apply it, or it is unhealthy there.
                              format: int32
                              type: integer
                            ready:
                              default: 0
                              description: Ready clusters are healthy at the current
                                content.
                              format: int32
                              type: integer
                            selected:
                              default: 0
                              description: Selected is the number of clusters that
                                the Placement selects.
                              format: int32
                              type: integer
                            unknown:
                              default: 0
                              description: Unknown clusters are offline, have not
                                joined, or cannot be read by their agent.
                              format: int32
                              type: integer
                            updated:
                              default: 0
                              description: Updated clusters have accepted the current
                                content.
                              format: int32
                              type: integer
                          type: object
                        contentDigest:
                          description: ContentDigest identifies what a Manual stage's
                            clusters are to run.
                          maxLength: 128
                          type: string
                        name:
                          description: Name of the stage.
                          maxLength: 63
                          type: string
                        phase:
                          description: Phase is where it stands.
                          enum:
                          - Pending
                          - AwaitingApproval
                          - Progressing
                          - Blocked
                          - Soaking
                          - Passed
                          - Stopped
                          - WaitingForWindow
                          type: string
                        planDigest:
                          description: |-
                            PlanDigest is what an Approval of it must name. It is new for each change,
                            even one that brings back earlier content.
                          maxLength: 128
                          type: string
                        skipped:
                          description: Skipped is true if it has passed because someone
                            ran pennant skip.
                          type: boolean
                        soakEnds:
                          description: SoakEnds is when a soaking stage passes, if
                            it stays healthy.
                          format: date-time
                          type: string
                      required:
                      - name
                      - phase
                      type: object
                    maxItems: 17
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  stopped:
                    description: |-
                      Stopped is a sample of what clusters were to run when it was halted or rolled
                      back. It stays so until that changes, whichever clusters come or go.
                    items:
                      description: StoppedContent is what one cluster was to run when
                        a rollout stopped.
                      properties:
                        cluster:
                          description: Cluster is the SpokeCluster's name.
                          maxLength: 55
                          type: string
                        contentID:
                          description: ContentID identifies the content.
                          maxLength: 64
                          type: string
                        failed:
                          description: Failed is true if the cluster is one of those
                            that stopped it.
                          type: boolean
                      required:
                      - cluster
                      - contentID
                      type: object
                    maxItems: 20
                    type: array
                    x-kubernetes-list-map-keys:
                    - cluster
                    x-kubernetes-list-type: map
                required:
                - id
                - phase
                - planDigest
                type: object
              steering:
                description: Steering has the suspensions and holds that are in force,
                  with who asked for each.
                items:
                  description: Action is an approval or a steering action that the
                    hub has taken up.
                  properties:
                    cluster:
                      description: Cluster is the only cluster that it is about, if
                        any.
                      maxLength: 55
                      type: string
                    gate:
                      description: Gate is the stage that was approved or skipped,
                        or "removal".
                      maxLength: 128
                      type: string
                    hold:
                      description: Hold is true if a rollback lasts through later
                        commits, until a retry.
                      type: boolean
                    id:
                      description: ID keeps the hub from recording it twice.
                      maxLength: 64
                      type: string
                    noRepair:
                      description: NoRepair is true if a suspension also stops drift
                        repair.
                      type: boolean
                    reason:
                      description: Reason is what they gave as the reason.
                      maxLength: 1024
                      type: string
                    time:
                      description: Time is when the hub took it up.
                      format: date-time
                      type: string
                    to:
                      description: |-
                        To is the Release that a rollback returns to. Without it, that is each
                        cluster's last healthy content.
                      format: int64
                      type: integer
                    type:
                      description: Type says what was done.
                      enum:
                      - Approve
                      - Rollback
                      - Retry
                      - Skip
                      - Suspend
                      - Resume
                      type: string
                    user:
                      description: |-
                        User is who did it, as the API server knows them. It is empty if git did, or
                        a client that gave no name.
                      maxLength: 512
                      type: string
                  required:
                  - time
                  - type
                  type: object
                maxItems: 256
                type: array
                x-kubernetes-list-type: atomic
              verdicts:
                description: |-
                  Verdicts name every cluster that is not ready, those that need attention most
                  first. A cluster with a Bundle that is in none of them is ready.
                items:
                  description: Verdict is the hub's judgement of some clusters that
                    are in the same state.
                  properties:
                    clusters:
                      description: Clusters are their names, sorted.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    leaving:
                      description: Leaving is true if they are no longer selected,
                        or the Placement is being deleted.
                      type: boolean
                    message:
                      description: Message explains it. It is empty if each cluster's
                        Bundle does, in its Ready condition.
                      maxLength: 2048
                      type: string
                    opensAt:
                      description: OpensAt is when their DeliveryWindows next open,
                        if they wait for that and it is known.
                      format: date-time
                      type: string
                    reason:
                      description: Reason is a condition reason, such as WaitingForStage.
                      maxLength: 128
                      type: string
                  required:
                  - clusters
                  - reason
                  type: object
                maxItems: 128
                type: array
                x-kubernetes-list-type: atomic
              window:
                description: Window is set while DeliveryWindows hold a change from
                  a connected cluster.
                properties:
                  clusters:
                    description: Clusters is the number of connected clusters that
                      wait.
                    format: int32
                    type: integer
                  message:
                    description: Message names the window that holds that cluster.
                    maxLength: 2048
                    type: string
                  namespaces:
                    description: 'Namespaces are those whose windows hold any of them:
                      fleet, the Placement''s own, or both.'
                    items:
                      type: string
                    maxItems: 2
                    type: array
                    x-kubernetes-list-type: atomic
                  opensAt:
                    description: OpensAt is when the first of them may change. It
                      is absent if no opening is known.
                    format: date-time
                    type: string
                  planDigest:
                    description: PlanDigest is what an Approval of the gate Window
                      must name. It is new for each change.
                    maxLength: 128
                    type: string
                required:
                - clusters
                - message
                - planDigest
                type: object
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: the name is used as a label value, so it may have at most 63 characters
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}
