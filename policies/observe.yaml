# yaml-language-server: $schema=policy.schema.json
# For the first days on a cluster: nothing is refused, and nothing fails closed while the guard is down.
# What would have been refused gets a warning, an Event and an audit line.
apiVersion: prune-guard.dev/v1alpha1
kind: Policy
mode: Warn
