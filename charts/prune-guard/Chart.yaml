apiVersion: v2
name: prune-guard
description: An admission webhook that refuses destructive requests when the evidence for them is thin
type: application
version: 0.1.0
appVersion: 0.1.0
keywords: [admission, gitops, prune, deletion-protection]
annotations:
  artifacthub.io/license: Apache-2.0
