//! One object of each built-in kind that a Namespace holds, with the fields that are awkward to create again.

use harness::wait_for;

use super::*;

const RBAC: &str = "rbac.authorization.k8s.io/v1";

fn contents(ns: &str) -> Vec<Value> {
    let of = |api: &str, kind: &str, name: &str, fields: Value| object(api, kind, name, ns).with(fields);
    let with_spec = |api: &str, kind: &str, name: &str, spec: Value| of(api, kind, name, json!({"spec": spec}));
    let template = |app: &str| deployment(app, ns)["spec"]["template"].clone();
    let selected = |app: &str| json!({"selector": {"matchLabels": {"app": app}}, "template": template(app)});
    let job = json!({"template": template("job").with(json!({"spec": {"restartPolicy": "Never"}}))});
    let local = json!({"spec": {"externalTrafficPolicy": "Local", "selector": {"app": "web"}}});
    let backend = json!({"service": {"name": "edge", "port": {"number": 80}}});
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
    let token = of("v1", "Secret", "token", json!({"type": "kubernetes.io/service-account-token"}));
    vec![
        with_spec("v1", "LimitRange", "limits", json!({"limits": [{"type": "Container", "default": {"cpu": "1"}}]})),
        of("v1", "ServiceAccount", "robot", json!({"secrets": [{"name": "token"}]})),
        token.annotated("kubernetes.io/service-account.name", "robot"),
        of("v1", "Secret", "empty", json!({"immutable": true})),
        of(
            "v1",
            "ConfigMap",
            "binary",
            json!({"immutable": true, "binaryData": {"a": "AP8="}, "data": {"b": "<\u{2028}>"}}),
        ),
        of(
            RBAC,
            "Role",
            "odd: name?#é",
            json!({"rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]}),
        ),
        of(RBAC, "RoleBinding", "a+b", json!({"roleRef": {"kind": "Role", "name": "odd: name?#é"}})),
        load_balancer("edge", ns).with(local),
        service("headless", ns).with(json!({"spec": {"clusterIP": "None"}})),
        with_spec("v1", "Service", "alias", json!({"type": "ExternalName", "externalName": "example.com"})),
        pod("bare", ns).with(json!({"spec": {"serviceAccountName": "robot"}})),
        of("v1", "PodTemplate", "template", json!({"template": template("template")})),
        with_spec("v1", "ReplicationController", "old", json!({"template": template("old")})),
        deployment("web", ns),
        statefulset("db", ns, 1)
            .with(json!({"spec": {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Delete"}}})),
        with_spec("apps/v1", "ReplicaSet", "bare", selected("set")),
        with_spec("apps/v1", "DaemonSet", "agent", selected("agent")),
        with_spec("batch/v1", "CronJob", "nightly", json!({"schedule": "0 0 29 2 *", "jobTemplate": {"spec": job}})),
        with_spec(
            "batch/v1",
            "Job",
            "indexed",
            job.clone().with(json!({"completionMode": "Indexed", "completions": 2})),
        )
        .labelled("app", "job"),
        with_spec(
            "autoscaling/v2",
            "HorizontalPodAutoscaler",
            "web",
            json!({"scaleTargetRef": target, "maxReplicas": 3}),
        ),
        with_spec("policy/v1", "PodDisruptionBudget", "web", json!({"minAvailable": "50%", "selector": {}})),
        with_spec("networking.k8s.io/v1", "NetworkPolicy", "closed", json!({"podSelector": {}})),
        with_spec("networking.k8s.io/v1", "Ingress", "web", json!({"defaultBackend": backend})),
        // Made before the others, it would refuse them.
        with_spec("v1", "ResourceQuota", "quota", json!({"hard": {"configmaps": "1"}})),
    ]
}

#[test]
fn each_built_in_kind_comes_back_as_it_was() {
    let scene = keeping();
    let (ns, person) = place(scene, "kinds");
    let objects = contents(&ns);
    objects.iter().for_each(|object| drop(scene.try_create(object, ADMIN).assert_ok()));
    let claim = wait_for("the StatefulSet's claim", || scene.get(&pvc("data-db-0", &ns)).filter(has_parent));
    wait_for("a revision", || {
        scene.get(&deployment("web", &ns)).filter(|it| it["metadata"]["annotations"].is_object())
    });
    let state = |object: &Value| {
        let stored =
            scene.list(object.api_version(), object.kind(), &ns).into_iter().find(|it| it.name() == object.name());
        // A Job selects its Pods by its own UID.
        stored.map(|it| as_written(it.clone()).to_string().replace(it.uid(), ""))
    };
    let objects = [objects, vec![claim]].concat();
    let (before, target): (Vec<_>, _) = (objects.iter().map(state).collect(), format!("namespace/{ns}"));

    scene.approve(&target, &[], DEV_B);
    scene.passes(&namespace(&ns), &person);
    scene.gone(&namespace(&ns));
    says(&undo(scene, &[&target]).assert_ok().stdout, &[&format!("Restored {} objects", objects.len() + 1)]);
    for (object, before) in objects.iter().zip(before) {
        assert_eq!(state(object), before, "{}", object.describe());
    }
}

fn has_parent(object: &Value) -> bool {
    object["metadata"]["ownerReferences"].is_array()
}

#[test]
fn a_token_and_an_emptied_secret_come_back_although_no_values_are_copied() {
    let scene = crate::shared();
    let (ns, person) = place(scene, "no-values");
    let token = secret("token", &ns, "hunter2").with(json!({"type": "kubernetes.io/service-account-token"}));
    let applied = secret("emptied", &ns, "hunter2").to_string();
    let emptied = object("v1", "Secret", "emptied", &ns).annotated("example.com/applied", &applied);
    for (secret, key) in [(token, "kubernetes.io/service-account.name"), (emptied, "example.com/filled-by")] {
        scene.passes(&scene.make(&secret.clone().annotated(key, "default")), &person);
        undo(scene, &[&format!("secret/{}", secret.name()), "-n", &ns]).assert_ok();
        let restored = scene.get(&secret).unwrap();
        assert_eq!((&restored["metadata"]["annotations"], &restored["data"]), (&json!({key: "default"}), &Value::Null));
    }
}
