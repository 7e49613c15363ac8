# Installs prune-guard with Flux, from your copy of this repository.
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata:
  name: prune-guard
  namespace: flux-system
spec:
  interval: 1h
  url: https://git.example.com/platform/prune-guard.git
  ref: {branch: main}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: prune-guard
  namespace: flux-system
  labels:
    # A prune of this HelmRelease would uninstall the guard.
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  interval: 1h
  releaseName: prune-guard
  targetNamespace: prune-guard
  storageNamespace: prune-guard
  chart:
    spec:
      chart: charts/prune-guard
      reconcileStrategy: Revision
      sourceRef: {kind: GitRepository, name: prune-guard}
  install: {createNamespace: true, crds: CreateReplace}
  upgrade: {crds: CreateReplace}
  values:
    image:
      repository: registry.example.com/prune-guard
    policy:
      mode: Warn
