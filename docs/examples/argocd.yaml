# Installs prune-guard with Argo CD, from your copy of this repository.
# There is no resources finalizer, so deleting this Application leaves the guard running.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: prune-guard
  namespace: argocd
spec:
  project: default
  source:
    repoURL: https://git.example.com/platform/prune-guard.git
    targetRevision: main
    path: charts/prune-guard
    helm:
      releaseName: prune-guard
      valuesObject:
        image:
          repository: registry.example.com/prune-guard
        policy:
          mode: Warn
  destination:
    server: https://kubernetes.default.svc
    namespace: prune-guard
  # No ignoreDifferences is needed: the chart renders none of the fields that the guard fills in.
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    syncOptions: [CreateNamespace=true, FailOnSharedResource=true]
