---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: projections.pennant.dev
spec:
  group: pennant.dev
  names:
    categories:
    - pennant
    kind: Projection
    listKind: ProjectionList
    plural: projections
    singular: projection
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.objects.total
      name: Objects
      type: integer
    - jsonPath: .status.objects.healthy
      name: Healthy
      type: integer
    - jsonPath: .status.objects.failed
      name: Failed
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Projection mirrors the status of objects on spokes into ProjectedStatuses.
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
            description: Spec says which objects to mirror.
            properties:
              clusters:
                description: Clusters mirrors any matching object on these clusters,
                  whoever made it.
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
              maxObjects:
                default: 1000
                description: |-
                  MaxObjects is the most objects mirrored from one cluster. Beyond it, the
                  Projection has the condition Truncated.
                format: int32
                maximum: 10000
                minimum: 1
                type: integer
              placementRef:
                description: PlacementRef mirrors only what this Placement delivered,
                  on its clusters.
                properties:
                  name:
                    description: Name of the object.
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - name
                type: object
              resources:
                description: Resources are the objects to mirror.
                items:
                  description: ProjectedResource selects objects of one kind.
                  properties:
                    apiVersion:
                      description: APIVersion of the objects, such as batch/v1.
                      maxLength: 317
                      minLength: 1
                      type: string
                    fields:
                      additionalProperties:
                        type: string
                      description: |-
                        Fields are CEL expressions over object, by name. Their results appear in
                        the ProjectedStatus's status.fields.
                      maxProperties: 32
                      type: object
                    health:
                      description: Health replaces the built-in rules that judge the
                        object.
                      properties:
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
                      required:
                      - current
                      type: object
                    kind:
                      description: Kind of the objects, such as Job.
                      maxLength: 63
                      pattern: ^[A-Za-z]([A-Za-z0-9-]*[A-Za-z0-9])?$
                      type: string
                    mirror:
                      description: |-
                        Mirror says how much of each object reaches the hub. Status, the default,
                        is its health, fields and status. Fields leaves out the status, also of
                        descendants. Upsync is Status, and a copy of the object in the hub namespace
                        cluster-<name>. Problems is Status, but only for objects that are not Healthy;
                        counts and summaries still cover all.
                      enum:
                      - Status
                      - Fields
                      - Upsync
                      - Problems
                      type: string
                    name:
                      description: Name limits them to one name.
                      maxLength: 1024
                      type: string
                    namespace:
                      description: Namespace limits them to one namespace.
                      maxLength: 63
                      type: string
                    owned:
                      description: |-
                        Owned also mirrors their descendants of these kinds, by ownerReference and
                        at any depth. The kinds in between need not be listed.
                      items:
                        description: OwnedResource selects descendants of one kind.
                        properties:
                          apiVersion:
                            description: APIVersion of the descendants, such as v1.
                            maxLength: 317
                            minLength: 1
                            type: string
                          fields:
                            additionalProperties:
                              type: string
                            description: |-
                              Fields are CEL expressions over object, by name. Their results appear in
                              the ProjectedStatus's status.fields.
                            maxProperties: 32
                            type: object
                          health:
                            description: Health replaces the built-in rules that judge
                              the object.
                            properties:
                              current:
                                description: Current is true when the object is healthy.
                                maxLength: 4096
                                minLength: 1
                                type: string
                              failed:
                                description: Failed is true when it will not get there
                                  unaided.
                                maxLength: 4096
                                type: string
                              inProgress:
                                description: InProgress is true while it is on its
                                  way.
                                maxLength: 4096
                                type: string
                            required:
                            - current
                            type: object
                          kind:
                            description: Kind of the descendants, such as Pod.
                            maxLength: 63
                            pattern: ^[A-Za-z]([A-Za-z0-9-]*[A-Za-z0-9])?$
                            type: string
                        required:
                        - apiVersion
                        - kind
                        type: object
                      maxItems: 8
                      type: array
                      x-kubernetes-list-type: atomic
                    selector:
                      description: Selector limits them by label.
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
                  required:
                  - apiVersion
                  - kind
                  type: object
                maxItems: 32
                minItems: 1
                type: array
                x-kubernetes-list-type: atomic
              retainFinished:
                description: |-
                  RetainFinished is how long the result of a finished job stays on the hub
                  after the object has gone, such as 24h. At most maxObjects results are kept
                  for one cluster.
                pattern: ^([0-9]{1,5}(\.[0-9]{1,9})?(ms|s|m|h)){1,4}$
                type: string
              summary:
                description: Summary lists figures to compute over the mirrored objects.
                items:
                  description: |-
                    Summary asks for one figure over a Projection's objects. Its expressions are
                    CEL over fields, health, cluster, and object (apiVersion, kind, namespace, name).
                  properties:
                    groupBy:
                      description: GroupBy gives each object's group, such as cluster.labels.region.
                      maxLength: 4096
                      type: string
                    name:
                      description: Name of the figure in status.summary.
                      maxLength: 63
                      minLength: 1
                      type: string
                    op:
                      description: Op combines the objects' values.
                      enum:
                      - Count
                      - Sum
                      - Min
                      - Max
                      type: string
                    value:
                      description: |-
                        Value gives each object's number. For Count it is optional, and is a
                        condition that says which objects count.
                      maxLength: 4096
                      minLength: 1
                      type: string
                  required:
                  - name
                  - op
                  type: object
                  x-kubernetes-validations:
                  - message: Sum, Min and Max need a value
                    rule: self.op == 'Count' || has(self.value)
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
            required:
            - resources
            type: object
            x-kubernetes-validations:
            - message: set exactly one of placementRef and clusters
              rule: has(self.placementRef) != has(self.clusters)
          status:
            default:
              observedGeneration: -1
            description: Status sums them up.
            properties:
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
              objects:
                default: {}
                description: 'Objects counts the objects by health, with those that
                  have no ProjectedStatus under mirror: Problems.'
                properties:
                  failed:
                    default: 0
                    description: Failed objects will not get there unaided.
                    format: int32
                    type: integer
                  healthy:
                    default: 0
                    description: Healthy objects have reached their desired state.
                    format: int32
                    type: integer
                  progressing:
                    default: 0
                    description: Progressing objects are on their way.
                    format: int32
                    type: integer
                  total:
                    default: 0
                    description: Total is the number of objects.
                    format: int32
                    type: integer
                  unknown:
                    default: 0
                    description: Unknown objects could not be judged.
                    format: int32
                    type: integer
                type: object
              observedGeneration:
                description: ObservedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
              problems:
                description: |-
                  Problems is a sample of the clusters that cannot watch one of the kinds, or
                  whose objects cannot be upsynced. The gateway writes it.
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
              summary:
                description: Summary holds the figures that spec.summary asks for.
                items:
                  description: SummaryResult is one computed figure.
                  properties:
                    groups:
                      description: Groups are the first 100 groups, by key.
                      items:
                        description: SummaryGroup is the figure for one group.
                        properties:
                          key:
                            description: Key is what groupBy gave. It is empty for
                              objects for which that failed.
                            maxLength: 253
                            type: string
                          unknown:
                            description: |-
                              Unknown is the number of objects left out because their health is Unknown,
                              as it is while their cluster is silent.
                            format: int32
                            type: integer
                          value:
                            description: Value is the result. The Min or Max of nothing
                              has none.
                            type: number
                        required:
                        - key
                        type: object
                      maxItems: 100
                      type: array
                      x-kubernetes-list-map-keys:
                      - key
                      x-kubernetes-list-type: map
                    message:
                      description: Message says why an object was skipped or has no
                        group, or why there is no value.
                      maxLength: 2048
                      type: string
                    name:
                      description: Name of the figure in spec.summary.
                      maxLength: 63
                      type: string
                    omittedGroups:
                      description: OmittedGroups is the number of further groups.
                        The overall value includes them.
                      format: int32
                      type: integer
                    partial:
                      description: |-
                        Partial is true if the figure may lack objects: a cluster is silent or has
                        a problem, maxObjects cut one short, or an object is Unknown or has a FieldError.
                      type: boolean
                    skipped:
                      description: Skipped is the number of objects for which value
                        gave no result.
                      format: int32
                      type: integer
                    unknown:
                      description: |-
                        Unknown is the number of objects left out because their health is Unknown,
                        as it is while their cluster is silent.
                      format: int32
                      type: integer
                    value:
                      description: Value is the result. The Min or Max of nothing
                        has none.
                      type: number
                  required:
                  - name
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              truncatedClusters:
                description: |-
                  TruncatedClusters is the number of clusters with more than maxObjects
                  matching objects. The gateway writes it from the agents' reports.
                format: int32
                type: integer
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
