---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: deliverywindows.pennant.dev
spec:
  group: pennant.dev
  names:
    categories:
    - pennant
    kind: DeliveryWindow
    listKind: DeliveryWindowList
    plural: deliverywindows
    singular: deliverywindow
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.type
      name: Type
      type: string
    - jsonPath: .spec.schedule
      name: Schedule
      type: string
    - jsonPath: .spec.duration
      name: Duration
      type: string
    - jsonPath: .spec.from
      name: From
      type: string
    - jsonPath: .spec.until
      name: Until
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          DeliveryWindow says when Placements may change clusters. It binds its own namespace or,
          if it is in the namespace fleet, every namespace. It never delays a rollback or a repair.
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
            description: Spec says when, and for what.
            properties:
              clusters:
                description: Clusters are those that it binds.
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
              duration:
                description: Duration is how long it lasts from each start.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: 'must be a duration of at least a minute, such as 90m or
                    48h: the largest unit is h'
                  rule: duration(self) >= duration('1m')
              from:
                description: |-
                  From is when a single period starts, such as 2027-12-24T00:00:00Z. It is the same
                  instant for all clusters.
                format: date-time
                type: string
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
              schedule:
                description: |-
                  Schedule says when it starts: a cron expression of five fields, read in each
                  cluster's spec.timeZone.
                maxLength: 256
                minLength: 1
                type: string
              type:
                description: |-
                  Type Allow lets a cluster change only during one of its Allow windows. Deny
                  stops changes during this window, whatever others allow.
                enum:
                - Allow
                - Deny
                type: string
              until:
                description: Until is when that period ends.
                format: date-time
                type: string
            required:
            - clusters
            - type
            type: object
            x-kubernetes-validations:
            - message: set either schedule and duration, or from and until
              rule: has(self.schedule) == has(self.duration) && has(self.from) ==
                has(self.until) && has(self.schedule) != has(self.from)
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
