---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: placementdefaults.pennant.dev
spec:
  group: pennant.dev
  names:
    categories:
    - pennant
    kind: PlacementDefaults
    listKind: PlacementDefaultsList
    plural: placementdefaults
    singular: placementdefault
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.pruneLimit
      name: Prune limit
      type: string
    - jsonPath: .spec.removalLimit
      name: Removal limit
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: PlacementDefaults fills in the fields that Placements of its
          namespace leave out.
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
            description: Spec has the defaults, and says which Placements get them.
            properties:
              healthChecks:
                description: HealthChecks are the default for a Placement's healthChecks.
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
              placements:
                description: Placements limits it to the Placements with these labels.
                  The default is all.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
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
              pruneLimit:
                anyOf:
                - type: integer
                - type: string
                description: PruneLimit is the default for a Placement's pruneLimit.
                pattern: ^(100|[1-9]?[0-9])%$
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: must be a number, or a percentage such as 50%
                  rule: type(self) != int || (self >= 0 && self <= 1000000)
              removalLimit:
                description: RemovalLimit is the default for a Placement's removalLimit.
                format: int32
                minimum: 0
                type: integer
              rollout:
                description: Rollout is the default for a Placement's rollout.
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
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
