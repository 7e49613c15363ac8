//! Small valid objects, as JSON. Arguments are the name, then the namespace. [`Object`] adjusts and reads them.

use serde_json::{Value, json};

/// Reading and adjusting a Kubernetes object. A missing text reads as empty.
pub trait Object: Sized {
    fn text(&self, pointer: &str) -> &str;

    /// Applies a JSON merge patch: maps merge, null removes, and all else replaces.
    fn with(self, patch: Value) -> Self;

    fn api_version(&self) -> &str {
        self.text("/apiVersion")
    }

    fn group(&self) -> &str {
        self.api_version().split_once('/').map_or("", |(group, _)| group)
    }

    fn version(&self) -> &str {
        self.api_version().rsplit('/').next().unwrap_or_default()
    }

    fn kind(&self) -> &str {
        self.text("/kind")
    }

    fn name(&self) -> &str {
        self.text("/metadata/name")
    }

    fn namespace(&self) -> &str {
        self.text("/metadata/namespace")
    }

    fn uid(&self) -> &str {
        self.text("/metadata/uid")
    }

    fn describe(&self) -> String {
        let slash = if self.namespace().is_empty() { "" } else { "/" };
        format!("{} {}{slash}{}", self.kind(), self.namespace(), self.name())
    }

    fn labelled(self, key: &str, value: &str) -> Self {
        self.with(json!({"metadata": {"labels": {key: value}}}))
    }

    fn annotated(self, key: &str, value: &str) -> Self {
        self.with(json!({"metadata": {"annotations": {key: value}}}))
    }

    fn with_finalizer(self, finalizer: &str) -> Self {
        self.with(json!({"metadata": {"finalizers": [finalizer]}}))
    }

    /// Makes a stored object the controlling parent.
    #[track_caller]
    fn child_of(self, parent: &Value) -> Self {
        assert!(!parent.uid().is_empty(), "{} has no uid: pass it as stored", parent.describe());
        self.with(json!({"metadata": {"ownerReferences": [{
            "apiVersion": parent.api_version(), "kind": parent.kind(), "name": parent.name(), "uid": parent.uid(),
            "controller": true,
        }]}}))
    }

    /// Sets the volumes of a Pod, or of a workload's Pods.
    fn with_volumes(self, volumes: Value) -> Self {
        let pod = json!({"spec": {"volumes": volumes}});
        if self.kind() == "Pod" { self.with(pod) } else { self.with(json!({"spec": {"template": pod}})) }
    }

    /// Makes a claim, ConfigMap or Secret the one volume of a Pod or workload.
    #[track_caller]
    fn mounting(self, source: &Value) -> Self {
        let volume = match source.kind() {
            "PersistentVolumeClaim" => json!({"persistentVolumeClaim": {"claimName": source.name()}}),
            "ConfigMap" => json!({"configMap": {"name": source.name()}}),
            "Secret" => json!({"secret": {"secretName": source.name()}}),
            other => panic!("cannot mount a {other}"),
        };
        self.with_volumes(json!([volume.with(json!({"name": "data"}))]))
    }
}

impl Object for Value {
    fn text(&self, pointer: &str) -> &str {
        self.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
    }

    fn with(self, patch: Value) -> Self {
        let Value::Object(changes) = patch else { return patch };
        let mut fields = if let Value::Object(fields) = self { fields } else { Default::default() };
        for (key, change) in changes {
            let old = fields.remove(&key).unwrap_or_default();
            if !change.is_null() {
                fields.insert(key, old.with(change));
            }
        }
        fields.into()
    }
}

/// Any kind, with nothing but its identity. An empty namespace is left out.
pub fn object(api_version: &str, kind: &str, name: &str, namespace: &str) -> Value {
    let namespace = (!namespace.is_empty()).then_some(namespace);
    json!({"apiVersion": api_version, "kind": kind}).with(json!({"metadata": {"name": name, "namespace": namespace}}))
}

pub fn namespace(name: &str) -> Value {
    object("v1", "Namespace", name, "")
}

pub fn configmap(name: &str, namespace: &str) -> Value {
    object("v1", "ConfigMap", name, namespace).with(json!({"data": {"a": "1"}}))
}

pub fn secret(name: &str, namespace: &str, value: &str) -> Value {
    object("v1", "Secret", name, namespace).with(json!({"stringData": {"value": value}}))
}

pub fn service(name: &str, namespace: &str) -> Value {
    object("v1", "Service", name, namespace).with(json!({"spec": {"ports": [{"port": 80}]}}))
}

/// It has no address until [`address`](crate::ControlPlane::address) gives it one.
pub fn load_balancer(name: &str, namespace: &str) -> Value {
    service(name, namespace).with(json!({"spec": {"type": "LoadBalancer"}}))
}

fn pod_spec() -> Value {
    json!({"containers": [{"name": "app", "image": "app:1"}]})
}

pub fn pod(name: &str, namespace: &str) -> Value {
    object("v1", "Pod", name, namespace).with(json!({"spec": pod_spec()}))
}

fn workload(kind: &str, name: &str, namespace: &str, replicas: u32) -> Value {
    object("apps/v1", kind, name, namespace).with(json!({"spec": {
        "replicas": replicas,
        "selector": {"matchLabels": {"app": name}},
        "template": {"metadata": {"labels": {"app": name}}, "spec": pod_spec()},
    }}))
}

/// Two replicas of `app:1`.
pub fn deployment(name: &str, namespace: &str) -> Value {
    workload("Deployment", name, namespace, 2)
}

/// Its claims are named `data-NAME-0` and so on. Its Pods start in parallel, since none ever gets ready.
pub fn statefulset(name: &str, namespace: &str, replicas: u32) -> Value {
    workload("StatefulSet", name, namespace, replicas).with(json!({"spec": {
        "serviceName": name,
        "podManagementPolicy": "Parallel",
        "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": pvc(name, namespace)["spec"]}],
    }}))
}

/// A claim for 1Gi, which stays unbound until [`bind`](crate::ControlPlane::bind).
pub fn pvc(name: &str, namespace: &str) -> Value {
    object("v1", "PersistentVolumeClaim", name, namespace).with(json!({"spec": {
        "accessModes": ["ReadWriteOnce"], "storageClassName": "disk", "resources": {"requests": {"storage": "1Gi"}},
    }}))
}

/// The volume `NAMESPACE-NAME`, reserved for this claim.
pub fn volume_for(claim: &Value, reclaim_policy: &str) -> Value {
    let name = format!("{}-{}", claim.namespace(), claim.name());
    object("v1", "PersistentVolume", &name, "").with(json!({"spec": {
        "accessModes": claim["spec"]["accessModes"],
        "capacity": claim["spec"]["resources"]["requests"],
        "storageClassName": claim["spec"]["storageClassName"],
        "persistentVolumeReclaimPolicy": reclaim_policy,
        "csi": {"driver": "disk.example.com", "volumeHandle": name},
        "claimRef": {"namespace": claim.namespace(), "name": claim.name()},
    }}))
}

pub fn cluster_role_binding(name: &str, role: &str, subject: Value) -> Value {
    object("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", name, "").with(json!({
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role},
        "subjects": [subject],
    }))
}

/// One with no webhooks. The flavour is `Validating` or `Mutating`.
pub fn webhook_configuration(flavour: &str, name: &str) -> Value {
    object("admissionregistration.k8s.io/v1", &format!("{flavour}WebhookConfiguration"), name, "")
}

/// A namespaced CRD that accepts any fields, from `example.com/v1` and `Widget`, say.
pub fn crd(api_version: &str, kind: &str) -> Value {
    let (group, version) = api_version.split_once('/').expect("a CRD needs GROUP/VERSION");
    let plural = format!("{}{}", kind.to_lowercase(), if kind.ends_with('s') { "es" } else { "s" });
    let crd = object("apiextensions.k8s.io/v1", "CustomResourceDefinition", &format!("{plural}.{group}"), "");
    // The API server demands this of groups under k8s.io, and ignores it elsewhere.
    crd.annotated("api-approved.kubernetes.io", "unapproved, for tests").with(json!({"spec": {
        "group": group, "scope": "Namespaced", "names": {"plural": plural, "kind": kind},
        "versions": [{
            "name": version, "served": true, "storage": true,
            "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
        }],
    }}))
}

/// The same with a `status` subresource.
pub fn crd_with_status(api_version: &str, kind: &str) -> Value {
    let mut crd = crd(api_version, kind);
    crd["spec"]["versions"][0]["subresources"] = json!({"status": {}});
    crd
}

/// The time this many seconds from now, as Kubernetes writes it.
pub fn timestamp(seconds_from_now: i64) -> String {
    jiff::Timestamp::from_second(jiff::Timestamp::now().as_second() + seconds_from_now).expect("in range").to_string()
}

/// The object with the labels that helm-controller gives it for this HelmRelease.
pub fn of_helm_release(object: Value, name: &str, namespace: &str) -> Value {
    object.labelled("helm.toolkit.fluxcd.io/name", name).labelled("helm.toolkit.fluxcd.io/namespace", namespace)
}
