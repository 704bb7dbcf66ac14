---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: spokeidentities.pennant.dev
spec:
  group: pennant.dev
  names:
    categories:
    - pennant
    kind: SpokeIdentity
    listKind: SpokeIdentityList
    plural: spokeidentities
    singular: spokeidentity
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.clusterUID
      name: Cluster UID
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          SpokeIdentity binds a cluster's name to one cluster and its agent's keys. The
          hub writes it when the agent joins. Deleting it revokes the agent.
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
            description: Spec pins the cluster and its keys.
            properties:
              clusterUID:
                description: ClusterUID is the UID of the spoke's kube-system namespace.
                maxLength: 128
                minLength: 1
                type: string
              encryptionKey:
                description: EncryptionKey is the age recipient to which the cluster's
                  Secrets are encrypted.
                maxLength: 4096
                minLength: 1
                type: string
              publicKey:
                description: PublicKey is the key, in PEM, with which the agent authenticates.
                maxLength: 1024
                minLength: 1
                type: string
              retiredEncryptionKeys:
                description: |-
                  RetiredEncryptionKeys are the agent's earlier age recipients, oldest first.
                  Nothing new is encrypted to them, and the agent can still read what was.
                items:
                  maxLength: 4096
                  type: string
                maxItems: 32
                type: array
                x-kubernetes-list-type: atomic
            required:
            - clusterUID
            - encryptionKey
            - publicKey
            type: object
        required:
        - spec
        type: object
    selectableFields:
    - jsonPath: .spec.clusterUID
    served: true
    storage: true
    subresources: {}
