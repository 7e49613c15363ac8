//! Reading and writing objects, and standing in for the kubelet, a storage driver and a cloud.

use serde_json::{Value, json};

use crate::process::lock;
use crate::users::{self, ADMIN};
use crate::{APPLY, ControlPlane, JSON, MERGE, Object, Reply, objects, wait_for, wait_until};

#[derive(Clone)]
pub(crate) struct Resource {
    plural: String,
    namespaced: bool,
}

fn api_root(api_version: &str) -> String {
    format!("/{}/{api_version}", if api_version.contains('/') { "apis" } else { "api" })
}

impl ControlPlane {
    fn discover(&self, api_version: &str, kind: &str) -> Option<Resource> {
        let listed = self.read(&api_root(api_version), ADMIN).body;
        let found = listed["resources"].as_array()?.iter().filter(|resource| resource["kind"] == kind);
        let (plural, namespaced) = found
            .filter_map(|resource| Some((resource["name"].as_str()?, resource["namespaced"] == true)))
            .find(|(plural, _)| !plural.contains('/'))?;
        Some(Resource { plural: plural.into(), namespaced })
    }

    /// The REST path of a kind in a namespace, or in all of them if that is empty.
    #[track_caller]
    pub fn collection(&self, api_version: &str, kind: &str, namespace: &str) -> String {
        let key = format!("{api_version} {kind}");
        let known = lock(&self.resources).get(&key).cloned();
        let resource = known.unwrap_or_else(|| {
            let resource = wait_for(&format!("{key} in discovery"), || self.discover(api_version, kind));
            lock(&self.resources).insert(key, resource.clone());
            resource
        });
        let place =
            if resource.namespaced && !namespace.is_empty() { format!("/namespaces/{namespace}") } else { "".into() };
        format!("{}{place}/{}", api_root(api_version), resource.plural)
    }

    /// The REST path of an object.
    #[track_caller]
    pub fn path(&self, object: &Value) -> String {
        format!("{}/{}", self.collection(object.api_version(), object.kind(), object.namespace()), object.name())
    }

    /// A server-side apply. The object may be one that was read back.
    #[track_caller]
    pub fn try_apply(&self, object: &Value, user: &str, manager: &str, force: bool) -> Reply {
        let stored = json!({"managedFields": null, "resourceVersion": null, "uid": null, "creationTimestamp": null});
        let path = format!("{}?fieldManager={manager}&force={force}", self.path(object));
        self.request("PATCH", &path, APPLY, &object.clone().with(json!({"metadata": stored})), user)
    }

    /// Applies an object as the admin would with kubectl, and returns it as stored.
    #[track_caller]
    pub fn make(&self, object: &Value) -> Value {
        self.make_as(object, ADMIN, "kubectl")
    }

    /// Applies an object and returns it as stored. A CRD can be used once this returns.
    #[track_caller]
    pub fn make_as(&self, object: &Value, user: &str, manager: &str) -> Value {
        let stored = self.try_apply(object, user, manager, false).assert_ok().body;
        if object.kind() == "CustomResourceDefinition" {
            let text = |pointer| stored.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
            let api_version = format!("{}/{}", text("/spec/group"), text("/status/storedVersions/0"));
            wait_for("an established CRD", || self.discover(&api_version, text("/spec/names/kind")));
        }
        stored
    }

    /// A plain create.
    #[track_caller]
    pub fn try_create(&self, object: &Value, user: &str) -> Reply {
        let path = self.collection(object.api_version(), object.kind(), object.namespace());
        self.request("POST", &path, JSON, object, user)
    }

    /// Makes a Namespace that no other test uses, ready for Pods, and returns its name.
    #[track_caller]
    pub fn namespace(&self, stem: &str) -> String {
        let name = self.unique(stem);
        self.make(&objects::namespace(&name));
        // Its controller may be absent or may have been quicker.
        let reply = self.try_create(&objects::object("v1", "ServiceAccount", "default", &name), ADMIN);
        assert!(reply.is_ok() || reply.status == 409, "no service account in {name}: {}", reply.message());
        name
    }

    /// The object as it is now, or `None` if it does not exist.
    #[track_caller]
    pub fn get(&self, object: &Value) -> Option<Value> {
        let reply = self.read(&self.path(object), ADMIN);
        if reply.status == 404 { None } else { Some(reply.assert_ok().body) }
    }

    /// All objects of a kind in a namespace, or in all of them if that is empty.
    #[track_caller]
    pub fn list(&self, api_version: &str, kind: &str, namespace: &str) -> Vec<Value> {
        let list = self.read(&self.collection(api_version, kind, namespace), ADMIN).assert_ok().body;
        let items = list["items"].as_array().into_iter().flatten();
        items.map(|item| item.clone().with(json!({"apiVersion": api_version, "kind": kind}))).collect()
    }

    /// A merge patch.
    #[track_caller]
    pub fn patch(&self, object: &Value, patch: Value, user: &str) -> Reply {
        self.request("PATCH", &self.path(object), MERGE, &patch, user)
    }

    /// Merges into the `status` subresource, and returns the object.
    #[track_caller]
    pub fn set_status(&self, object: &Value, status: Value, user: &str) -> Value {
        let path = format!("{}/status", self.path(object));
        self.request("PATCH", &path, MERGE, &json!({"status": status}), user).assert_ok().body
    }

    #[track_caller]
    pub fn delete(&self, object: &Value, user: &str) -> Reply {
        self.delete_with(object, Value::Null, user)
    }

    /// A delete with `DeleteOptions`, such as `{"propagationPolicy": "Orphan"}`.
    #[track_caller]
    pub fn delete_with(&self, object: &Value, options: Value, user: &str) -> Reply {
        self.request("DELETE", &self.path(object), JSON, &options, user)
    }

    #[track_caller]
    pub fn dry_delete(&self, object: &Value, user: &str) -> Reply {
        self.delete_with(object, json!({"dryRun": ["All"]}), user)
    }

    /// The user that is this service account, with a real token and only its own rights.
    #[track_caller]
    pub fn service_account(&self, namespace: &str, name: &str) -> String {
        let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/{name}/token");
        let reply = self.request("POST", &path, JSON, &json!({"spec": {"expirationSeconds": 7 * 86400}}), ADMIN);
        users::bearer(reply.assert_ok().body["status"]["token"].as_str().unwrap_or_default())
    }

    /// Makes the claim if need be, and a volume with this reclaim policy. Returns the claim once it is bound.
    #[track_caller]
    pub fn bind(&self, claim: &Value, reclaim_policy: &str) -> Value {
        self.make(&objects::volume_for(claim, reclaim_policy));
        if self.get(claim).is_none() {
            self.make(claim);
        }
        let mut nudges = 0;
        wait_for("a bound claim", || {
            let now = self.get(claim)?;
            if now["status"]["phase"] == "Bound" {
                return Some(now);
            }
            // A binder that saw the claim before the volume would otherwise rest for 15 s.
            nudges += 1;
            if nudges % 8 == 0 {
                self.patch(claim, json!({"metadata": {"annotations": {"harness/nudge": nudges.to_string()}}}), ADMIN);
            }
            None
        })
    }

    /// Makes the LoadBalancer Service if need be, and gives it the address `lb.example.com`.
    #[track_caller]
    pub fn address(&self, service: &Value) -> Value {
        if self.get(service).is_none() {
            self.make(service);
        }
        self.set_status(service, json!({"loadBalancer": {"ingress": [{"hostname": "lb.example.com"}]}}), ADMIN)
    }

    /// Waits until the API server acts on every change made so far to a webhook configuration.
    ///
    /// It learns of them in order, from one watch. So this adds one more, which matches only a probe and names a
    /// Service that does not exist, and waits for the probe to fail.
    #[track_caller]
    pub fn await_webhook_configurations(&self) {
        let name = self.unique("barrier");
        let marker = objects::webhook_configuration("Validating", &name).with(json!({"webhooks": [{
            "name": "barrier.harness.invalid", "admissionReviewVersions": ["v1"], "sideEffects": "None",
            "clientConfig": {"service": {"namespace": "default", "name": "absent"}},
            "objectSelector": {"matchLabels": {"harness/barrier": name}},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["endpoints"], "operations": ["CREATE"]}],
        }]}));
        self.make(&marker);
        let probe = objects::object("v1", "Endpoints", &name, "default").labelled("harness/barrier", &name);
        wait_until("the API server to load its webhook configurations", || {
            let reply = self.request("POST", "/api/v1/namespaces/default/endpoints?dryRun=All", JSON, &probe, ADMIN);
            reply.message().contains("barrier.harness.invalid")
        });
        self.delete(&marker, ADMIN).assert_ok();
    }
}
