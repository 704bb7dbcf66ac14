---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: projectiontallies.pennant.dev
spec:
  group: pennant.dev
  names:
    categories:
    - pennant
    kind: ProjectionTally
    listKind: ProjectionTallyList
    plural: projectiontallies
    singular: projectiontally
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.replica
      name: Replica
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          ProjectionTally holds one hub replica's counts for a Projection that uses
          mirror: Problems. The hub writes it, and adds all of them up in the Projection's status.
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
            description: Spec is what the replica has counted.
            properties:
              data:
                description: Data has the counts and partial summaries of each cluster,
                  as JSON compressed with zstd.
                format: byte
                type: string
              full:
                description: |-
                  Full is true if the present counts do not fit. Data is then out of date,
                  and its objects count as Unknown.
                type: boolean
              replica:
                description: Replica is the hub replica that writes it.
                maxLength: 253
                type: string
            required:
            - replica
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
