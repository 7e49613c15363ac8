//! The marks and records that Argo CD and Flux leave, written without running either.

use serde_json::{Value, json};

use crate::objects::{crd, crd_with_status, namespace, object, timestamp};
use crate::users::{ARGOCD, FLUX};
use crate::{ControlPlane, Object};

const ARGO_API: &str = "argoproj.io/v1alpha1";
const FLUX_API: &str = "kustomize.toolkit.fluxcd.io/v1";

impl ControlPlane {
    /// Makes the namespaces `argocd` and `flux-system`, and small CRDs for the deployers' records.
    pub fn install_deployer_crds(&self) {
        for object in [
            namespace("argocd"),
            namespace("flux-system"),
            crd(ARGO_API, "Application"),
            crd_with_status(ARGO_API, "ApplicationSet"),
            crd_with_status(FLUX_API, "Kustomization"),
            crd_with_status("helm.toolkit.fluxcd.io/v2", "HelmRelease"),
        ] {
            self.make(&object);
        }
    }

    /// Applies an object as Argo CD does for this Application.
    #[track_caller]
    pub fn argo_apply(&self, application: &str, object: &Value) -> Value {
        let place = if object.namespace().is_empty() { application } else { object.namespace() };
        let id = format!("{application}:{}/{}:{place}/{}", object.group(), object.kind(), object.name());
        self.make_as(&object.clone().annotated("argocd.argoproj.io/tracking-id", &id), ARGOCD, "argocd-controller")
    }

    /// Writes an Application that cascades, targets the namespace of its own name, and lists both sets of objects.
    /// If `pruning` has any, it is in the middle of the sync that prunes them. `patch` is merged in last.
    #[track_caller]
    pub fn argo_application(&self, name: &str, kept: &[Value], pruning: &[Value], patch: Value) -> Value {
        let revision = "b".repeat(40);
        let source = json!({"repoURL": format!("https://git.invalid/{name}"), "path": "."});
        let destination = json!({"server": "https://kubernetes.default.svc", "namespace": name});
        let entry = |object: &Value, state: Value| {
            let present = |text: &str| (!text.is_empty()).then(|| text.to_owned());
            state.with(json!({
                "group": present(object.group()), "version": object.version(), "kind": object.kind(),
                "namespace": present(object.namespace()), "name": object.name(),
            }))
        };
        let kept = kept.iter().map(|object| entry(object, json!({"status": "Synced"})));
        let pruned =
            pruning.iter().map(|object| entry(object, json!({"status": "OutOfSync", "requiresPruning": true})));
        let mut application = object(ARGO_API, "Application", name, "argocd").with(json!({
            "metadata": {"finalizers": ["resources-finalizer.argocd.argoproj.io"]},
            "spec": {"project": "default", "source": source, "destination": destination},
            "status": {
                "resources": kept.chain(pruned).collect::<Vec<_>>(),
                "sync": {
                    "status": "Synced", "revision": revision,
                    "comparedTo": {"source": source, "destination": destination},
                },
            },
        }));
        if !pruning.is_empty() {
            let operation = json!({"sync": {"revision": revision, "prune": true}});
            application = application.with(json!({"operation": operation, "status": {
                "sync": {"status": "OutOfSync"},
                "operationState": {"phase": "Running", "operation": operation, "startedAt": timestamp(0)},
            }}));
        }
        self.make_as(&application.with(patch), ARGOCD, "argocd-application-controller")
    }

    /// Applies all the objects as Argo CD, then writes their [Application](Self::argo_application).
    #[track_caller]
    pub fn argo(&self, name: &str, kept: &[Value], pruning: &[Value]) -> Value {
        for object in kept.iter().chain(pruning) {
            self.argo_apply(name, object);
        }
        self.argo_application(name, kept, pruning, json!({}))
    }

    /// Applies an object as Flux does for this Kustomization.
    #[track_caller]
    pub fn flux_apply(&self, kustomization: &str, object: &Value) -> Value {
        let marked = object
            .clone()
            .labelled("kustomize.toolkit.fluxcd.io/name", kustomization)
            .labelled("kustomize.toolkit.fluxcd.io/namespace", "flux-system");
        self.make_as(&marked, FLUX, "kustomize-controller")
    }

    /// Writes a Kustomization that prunes and has this inventory. `patch` is merged in last, status included.
    #[track_caller]
    pub fn flux_kustomization(&self, name: &str, inventory: &[Value], patch: Value) -> Value {
        let entry = |object: &Value| {
            // Flux writes the colons of RBAC names as two underscores.
            let name = object.name().replace(':', "__");
            json!({"v": object.version(), "id": ([object.namespace(), &name, object.group(), object.kind()].join("_"))})
        };
        let mut unit = object(FLUX_API, "Kustomization", name, "flux-system")
            .with(json!({
                "spec": {"interval": "10m", "prune": true, "sourceRef": {"kind": "GitRepository", "name": name}},
                "status": {
                    "lastAppliedRevision": "main@sha1:a", "lastAttemptedRevision": "main@sha1:b",
                    "inventory": {"entries": inventory.iter().map(entry).collect::<Vec<_>>()},
                },
            }))
            .with(patch);
        let status = unit["status"].take();
        let stored = self.make(&unit.with(json!({"status": null})));
        self.set_status(&stored, json!({"observedGeneration": stored["metadata"]["generation"]}).with(status), FLUX)
    }

    /// Applies the objects as Flux, then writes their [Kustomization](Self::flux_kustomization).
    #[track_caller]
    pub fn flux(&self, name: &str, objects: &[Value]) -> Value {
        for object in objects {
            self.flux_apply(name, object);
        }
        self.flux_kustomization(name, objects, json!({}))
    }
}
