---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: bundles.pennant.dev
spec:
  group: pennant.dev
  names:
    categories:
    - pennant
    kind: Bundle
    listKind: BundleList
    plural: bundles
    singular: bundle
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.placement
      name: Placement
      type: string
    - jsonPath: .spec.cluster
      name: Cluster
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.revision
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
        description: |-
          Bundle is what the hub has signed for one Placement and one cluster. It names
          its content by digest: the content itself is in the bundle store.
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
            description: Spec is written by the hub's planner.
            properties:
              cluster:
                description: Cluster is the name of the SpokeCluster.
                maxLength: 55
                minLength: 1
                type: string
              envelope:
                description: Envelope is a DSSE envelope, as JSON text, around an
                  in-toto statement.
                maxLength: 524288
                type: string
              hasWorkloads:
                description: |-
                  HasWorkloads is true if the content can fail after it has turned healthy, so that
                  the Placement's minHealthyTime applies to it. Only the hub reads it.
                type: boolean
              placement:
                description: Placement is the name of the Placement, in this namespace.
                maxLength: 63
                minLength: 1
                type: string
            required:
            - cluster
            - envelope
            - placement
            type: object
          status:
            default:
              observedGeneration: -1
            description: Status is the agent's report.
            properties:
              acceptedTime:
                description: AcceptedTime is when the hub heard that the agent had
                  accepted that statement's content.
                format: date-time
                type: string
              checks:
                description: Checks are the results of the stage's checks, if the
                  content came with any.
                properties:
                  contentSequence:
                    description: ContentSequence is the sequence of the statement
                      that brought the content.
                    format: int64
                    type: integer
                  heardTime:
                    description: HeardTime is when the hub last heard of a measurement.
                    format: date-time
                    type: string
                  results:
                    description: Results has an entry for each check.
                    items:
                      description: CheckResult sums up the measurements of one check.
                      properties:
                        failures:
                          description: Failures is how many of them failed.
                          format: int32
                          type: integer
                        lastFailure:
                          description: LastFailure says why the last failed one failed.
                          maxLength: 512
                          type: string
                        measurements:
                          description: Measurements is how many were taken.
                          format: int32
                          type: integer
                        name:
                          description: Name of the check.
                          maxLength: 63
                          type: string
                        phase:
                          description: Phase is where it stands.
                          enum:
                          - Running
                          - Passed
                          - Failed
                          type: string
                        value:
                          description: |-
                            Value is what the last one saw, if it saw a number. Of several series, it is
                            that of the first which failed, or else of the first.
                          maxLength: 32
                          type: string
                      required:
                      - name
                      - phase
                      type: object
                    maxItems: 8
                    type: array
                    x-kubernetes-list-type: atomic
                  sequence:
                    description: Sequence is that of the statement that brought the
                      checks as they are now.
                    format: int64
                    type: integer
                required:
                - contentSequence
                - sequence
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
              healthySequence:
                description: HealthySequence is the highest sequence at which a Bundle
                  has been Ready.
                format: int64
                type: integer
              healthySince:
                description: HealthySince is when it last became Ready.
                format: date-time
                type: string
              leftovers:
                description: |-
                  Leftovers are the objects that have left the accepted content and are not
                  pruned yet. It is absent if the agent has not said which they are.
                properties:
                  hashes:
                    description: 'Hashes has four bytes for each object: the CRC-32
                      of "group/kind/name".'
                    format: byte
                    maxLength: 53336
                    type: string
                type: object
              longestHealthy:
                description: |-
                  LongestHealthy is the longest that it stayed Ready with the content of
                  HealthySequence, before it last stopped being Ready.
                type: string
              objects:
                default: {}
                description: Objects counts its objects by health.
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
              revision:
                description: Revision is the source revision of that accepted statement.
                maxLength: 512
                type: string
              sequence:
                description: Sequence is the highest sequence that the agent has accepted.
                format: int64
                type: integer
            type: object
        required:
        - spec
        type: object
    selectableFields:
    - jsonPath: .spec.cluster
    - jsonPath: .spec.placement
    served: true
    storage: true
    subresources:
      status: {}
