---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: approvals.pennant.dev
spec:
  group: pennant.dev
  names:
    categories:
    - pennant
    kind: Approval
    listKind: ApprovalList
    plural: approvals
    singular: approval
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.placementRef.name
      name: Placement
      type: string
    - jsonPath: .spec.gate
      name: Gate
      type: string
    - jsonPath: .spec.user
      name: User
      type: string
    - jsonPath: .spec.planDigest
      name: Plan
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          Approval opens one gate for one plan of one Placement. It cannot come from
          git, so the right to approve is apart from the right to push.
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
            description: Spec says what is approved.
            properties:
              gate:
                description: Gate is what holds the change.
                maxLength: 128
                minLength: 1
                type: string
              placementNamespace:
                description: |-
                  PlacementNamespace is that of a tenant's Placement. It is for an Approval of the gate
                  Window in the namespace fleet, as only that overrides the windows of fleet.
                maxLength: 63
                type: string
              placementRef:
                description: PlacementRef is the Placement whose change is held.
                properties:
                  name:
                    description: Name of the object.
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - name
                type: object
              planDigest:
                description: PlanDigest identifies the held change.
                maxLength: 128
                minLength: 1
                type: string
              reason:
                description: Reason is recorded in the Release.
                maxLength: 1024
                type: string
              skip:
                description: |-
                  Skip passes the stage that Gate names, without waiting for its clusters.
                  PlanDigest is then the Placement's status.rollout.skipDigest.
                type: boolean
              user:
                description: User is who approves. An admission policy refuses any
                  name but the creator's.
                maxLength: 512
                type: string
            required:
            - gate
            - placementRef
            - planDigest
            type: object
            x-kubernetes-validations:
            - message: 'an Approval cannot be changed: create another'
              rule: self == oldSelf
            - message: placementNamespace is only for the gate Window
              rule: '!has(self.placementNamespace) || self.gate == ''Window'''
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
