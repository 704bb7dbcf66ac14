---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: spokeclusters.pennant.dev
spec:
  group: pennant.dev
  names:
    categories:
    - pennant
    kind: SpokeCluster
    listKind: SpokeClusterList
    plural: spokeclusters
    shortNames:
    - spokes
    - spoke
    singular: spokecluster
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Joined")].status
      name: Joined
      type: string
    - jsonPath: .status.conditions[?(@.type=="Connected")].status
      name: Connected
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.properties.kubernetesVersion
      name: Version
      type: string
    - jsonPath: .status.steering
      name: Steering
      type: string
    - jsonPath: .status.drain
      name: Drain
      type: string
    - jsonPath: .status.properties.nodes
      name: Nodes
      priority: 1
      type: integer
    - jsonPath: .status.properties.agentVersion
      name: Agent
      priority: 1
      type: string
    - jsonPath: .status.replica
      name: Replica
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          SpokeCluster is a cluster of the fleet. Its labels and values are set by
          administrators, never by the spoke. Deleting it detaches the cluster: its
          workloads keep running, and creating it again reconnects it.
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
            description: Spec is what administrators say about the cluster.
            properties:
              drain:
                description: Drain moves scheduled Placements to other clusters, and
                  keeps new ones away.
                type: boolean
              suspend:
                description: 'Suspend freezes the cluster: nothing new is delivered
                  or withdrawn.'
                type: boolean
              timeZone:
                description: TimeZone is where DeliveryWindows' schedules are read,
                  such as Europe/Berlin. The default is UTC.
                maxLength: 64
                type: string
              values:
                description: Values are read by expressions as cluster.values.
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-preserve-unknown-fields: true
            type: object
          status:
            default:
              observedGeneration: -1
            description: Status is the connection, and what the spoke reports about
              itself.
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
              drain:
                description: Drain is set while spec.drain is. It is "done", or names
                  the scheduled Placements that have yet to leave.
                maxLength: 512
                type: string
              observedGeneration:
                description: ObservedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
              properties:
                description: |-
                  Properties are reported by the spoke, and read by expressions as
                  cluster.properties. They are absent until the agent first connects.
                properties:
                  agentVersion:
                    description: AgentVersion is the version of pennant-agent.
                    maxLength: 128
                    type: string
                  apis:
                    description: |-
                      APIs are what the cluster serves, for charts. Each is a group and version,
                      followed by its kinds, with spaces between them.
                    items:
                      maxLength: 8192
                      type: string
                    maxItems: 1024
                    type: array
                    x-kubernetes-list-type: atomic
                  kubernetesVersion:
                    description: KubernetesVersion is the API server's version, such
                      as v1.34.3.
                    maxLength: 128
                    type: string
                  nodes:
                    description: Nodes is the number of nodes.
                    format: int32
                    minimum: 0
                    type: integer
                  providers:
                    description: Providers are the schemes of the nodes' provider
                      IDs, such as aws.
                    items:
                      maxLength: 63
                      type: string
                    maxItems: 16
                    type: array
                    x-kubernetes-list-type: set
                required:
                - nodes
                type: object
              refusingReplica:
                description: |-
                  RefusingReplica is the hub replica that set the condition JoinRefused, and
                  will remove it.
                maxLength: 253
                type: string
              replica:
                description: |-
                  Replica is the hub replica that holds the agent's connection, or last did.
                  It writes this cluster's statuses. If there is none, the leader does.
                maxLength: 253
                type: string
              steering:
                description: Steering says, for people, whether it is suspended or
                  held, and by whom.
                maxLength: 512
                type: string
              truncatedProjections:
                description: |-
                  TruncatedProjections are the Projections, as namespace/name, that match more
                  than their maxObjects on this cluster.
                items:
                  maxLength: 317
                  type: string
                maxItems: 256
                type: array
                x-kubernetes-list-type: atomic
            type: object
        type: object
        x-kubernetes-validations:
        - message: a cluster's name is a DNS label of at most 55 characters
          rule: size(self.metadata.name) <= 55 && !self.metadata.name.contains('.')
    served: true
    storage: true
    subresources:
      status: {}
