apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: pruneholds.prune-guard.dev
  labels:
    app.kubernetes.io/name: prune-guard
spec:
  group: prune-guard.dev
  scope: Namespaced
  names:
    kind: PruneHold
    listKind: PruneHoldList
    plural: pruneholds
    singular: prunehold
    categories: [prune-guard]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: State, type: string, jsonPath: .spec.state}
        - {name: Budget, type: string, jsonPath: .spec.budget}
        - {name: Reason, type: string, jsonPath: .spec.reason}
        - {name: Candidates, type: integer, jsonPath: .spec.candidateCount}
        - {name: Revision, type: string, jsonPath: .spec.revision}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Message, type: string, jsonPath: .spec.message, priority: 1}
      schema:
        openAPIV3Schema:
          description: >-
            A prune that the guard stopped and that waits for a person. The guard writes it;
            `prune-guard approve hold/NAME` releases it.
          type: object
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              description: Who was stopped, why, and what was about to go.
              type: object
              properties:
                state:
                  description: Held while the prune waits, LeftBehind once its deployer has stopped trying.
                  type: string
                budget: {type: string, description: The budget that the deletes are charged to.}
                owner: {type: string, description: "The Application, Kustomization or release that prunes."}
                caller: {type: string, description: The username that sent the deletes.}
                reason: {type: string, description: The reason code of the refusal.}
                message: {type: string, description: The refusal in words.}
                release: {type: string, description: The command that lets the candidates go.}
                nextStep: {type: string, description: What makes the deployer go on after a release.}
                backOut: {type: string, description: How to abandon the deletes instead.}
                since: {type: string, format: date-time, description: When the hold began.}
                revision:
                  description: The source revision that the hold binds. For Helm, the manifest's digest.
                  type: string
                candidateCount: {type: integer, description: How many objects were about to go.}
                candidates:
                  description: Those objects, or a sample if there are many.
                  type: array
                  items:
                    type: object
                    properties:
                      object: {type: string, description: "The kind, namespace and name."}
                      uid: {type: string, description: The object's UID.}
                      finding: {type: string, description: "Its own reason code, if it fails by itself."}
                inventoryCount: {type: integer, description: How many objects the owner had before.}
                inventory:
                  description: Those objects, or a sample if there are many.
                  type: array
                  items: {type: string}
