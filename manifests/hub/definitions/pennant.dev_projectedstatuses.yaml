---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: projectedstatuses.pennant.dev
spec:
  group: pennant.dev
  names:
    categories:
    - pennant
    kind: ProjectedStatus
    listKind: ProjectedStatusList
    plural: projectedstatuses
    shortNames:
    - pstatus
    singular: projectedstatus
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.cluster
      name: Cluster
      type: string
    - jsonPath: .spec.object.kind
      name: Kind
      type: string
    - jsonPath: .spec.object.namespace
      name: Namespace
      type: string
    - jsonPath: .spec.object.name
      name: Object
      type: string
    - jsonPath: .status.health
      name: Health
      type: string
    - jsonPath: .status.message
      name: Message
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.owner.name
      name: Owner
      priority: 1
      type: string
    - jsonPath: .status.revision
      name: Revision
      priority: 1
      type: string
    - jsonPath: .status.lastChangeTime
      name: Changed
      priority: 1
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          ProjectedStatus is the status of one object on one spoke. The hub writes it,
          in its Projection's namespace.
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
            description: Spec says which object this is about.
            properties:
              cluster:
                description: Cluster is the SpokeCluster's name.
                maxLength: 55
                type: string
              object:
                description: Object is the object on that cluster.
                properties:
                  apiVersion:
                    description: APIVersion of the object.
                    maxLength: 317
                    type: string
                  kind:
                    description: Kind of the object.
                    maxLength: 63
                    type: string
                  name:
                    description: Name of the object.
                    maxLength: 1024
                    type: string
                  namespace:
                    description: Namespace of the object; empty if it is cluster-scoped.
                    maxLength: 63
                    type: string
                  uid:
                    description: UID of the object on the spoke.
                    maxLength: 128
                    type: string
                required:
                - apiVersion
                - kind
                - name
                type: object
              owner:
                description: |-
                  Owner is set for a descendant: its ancestor that the Projection's resources
                  entry selects, such as a Pod's Deployment.
                properties:
                  apiVersion:
                    description: APIVersion of the object.
                    maxLength: 317
                    type: string
                  kind:
                    description: Kind of the object.
                    maxLength: 63
                    type: string
                  name:
                    description: Name of the object.
                    maxLength: 1024
                    type: string
                  namespace:
                    description: Namespace of the object; empty if it is cluster-scoped.
                    maxLength: 63
                    type: string
                  uid:
                    description: UID of the object on the spoke.
                    maxLength: 128
                    type: string
                required:
                - apiVersion
                - kind
                - name
                type: object
            required:
            - cluster
            - object
            type: object
          status:
            description: |-
              Status is that object's state. It is no subresource, so one write creates
              the whole object and a watcher never sees it blank.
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
              fields:
                description: |-
                  Fields are the results of the Projection's fields, cut to 16 KiB by leaving
                  out the largest. One that fails is left out, and the condition FieldError says why.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              health:
                description: Health is the verdict on the object; Unknown while its
                  cluster is silent.
                enum:
                - Healthy
                - Progressing
                - Failed
                - Terminating
                - Unknown
                type: string
              lastChangeTime:
                description: LastChangeTime is when this state last changed on the
                  hub.
                format: date-time
                type: string
              message:
                description: Message explains the verdict.
                maxLength: 2048
                type: string
              objectStatus:
                description: |-
                  ObjectStatus is the object's own status, cut to 16 KiB by leaving out its
                  largest fields.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              observedGeneration:
                description: ObservedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
              removedTime:
                description: |-
                  RemovedTime is set if only the object's result is left, for the
                  Projection's retainFinished from this time on.
                format: date-time
                type: string
              revision:
                description: |-
                  Revision is the source revision that last changed the object, if a
                  Placement delivered it. A descendant has its owner's.
                maxLength: 512
                type: string
            required:
            - health
            type: object
        required:
        - spec
        type: object
    selectableFields:
    - jsonPath: .spec.cluster
    - jsonPath: .spec.object.kind
    - jsonPath: .status.health
    served: true
    storage: true
    subresources: {}
