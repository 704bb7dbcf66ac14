---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: replicatedresources.pennant.dev
spec:
  group: pennant.dev
  names:
    categories:
    - pennant
    kind: ReplicatedResource
    listKind: ReplicatedResourceList
    plural: replicatedresources
    singular: replicatedresource
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.template.kind
      name: Kind
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.clusters.selected
      name: Selected
      type: integer
    - jsonPath: .status.clusters.failed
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
        description: |-
          ReplicatedResource keeps one object on the hub in the namespace cluster-<name>
          of each selected cluster.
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
            description: Spec says what to copy, for which clusters, and as whom.
            properties:
              clusters:
                description: Clusters selects the clusters that get a copy.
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
              placementRefs:
                description: |-
                  PlacementRefs selects the clusters that any of these Placements is
                  delivered to. While one of them is missing, no copy is removed.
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
                minItems: 1
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              serviceAccountName:
                description: |-
                  ServiceAccountName names the ServiceAccount, in this namespace, that reads
                  and writes the copies. It needs get, list, watch, create, patch and delete on
                  the template's kind, everywhere or in each cluster's namespace.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
              template:
                description: |-
                  Template is the object to copy, of any namespaced kind. Its strings may
                  hold ${{ }} expressions over cluster.
                properties:
                  apiVersion:
                    description: APIVersion of the copies, such as v1 or example.com/v1.
                    maxLength: 317
                    pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[a-z]([-a-z0-9]*[a-z0-9])?$
                    type: string
                  kind:
                    description: Kind of the copies, such as ConfigMap.
                    maxLength: 63
                    pattern: ^[A-Za-z]([A-Za-z0-9-]*[A-Za-z0-9])?$
                    type: string
                  metadata:
                    description: Metadata of the copies. Their namespace is that of
                      their cluster.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        description: Annotations of the copies.
                        maxProperties: 256
                        type: object
                      labels:
                        additionalProperties:
                          type: string
                        description: Labels of the copies.
                        maxProperties: 256
                        type: object
                      name:
                        description: Name of the copies.
                        maxLength: 4096
                        minLength: 1
                        type: string
                    required:
                    - name
                    type: object
                required:
                - apiVersion
                - kind
                - metadata
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-preserve-unknown-fields: true
            required:
            - serviceAccountName
            - template
            type: object
            x-kubernetes-validations:
            - message: set exactly one of clusters and placementRefs
              rule: has(self.placementRefs) != has(self.clusters)
          status:
            default:
              observedGeneration: -1
            description: Status sums up the copies.
            properties:
              clusters:
                default: {}
                description: Clusters counts the clusters by the state of their copy.
                properties:
                  failed:
                    default: 0
                    description: Failed clusters have a copy that cannot be written
                      or removed just now.
                    format: int32
                    type: integer
                  ready:
                    default: 0
                    description: Ready clusters have a copy that matches the template.
                    format: int32
                    type: integer
                  selected:
                    default: 0
                    description: Selected clusters should have a copy.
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
              kinds:
                description: |-
                  Kinds are those of which copies may exist: the template's, and earlier ones
                  until their copies have been removed.
                items:
                  description: CopiedKind is a kind of which copies were made.
                  properties:
                    apiVersion:
                      description: APIVersion of the copies.
                      maxLength: 317
                      type: string
                    kind:
                      description: Kind of the copies.
                      maxLength: 63
                      type: string
                  required:
                  - apiVersion
                  - kind
                  type: object
                maxItems: 8
                type: array
                x-kubernetes-list-type: atomic
              observedGeneration:
                description: ObservedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
              problems:
                description: Problems is a sample of the clusters whose copy cannot
                  be written or removed.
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
