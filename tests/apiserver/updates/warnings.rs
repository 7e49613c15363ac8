//! Updates that pass with a warning.

use harness::{
    MERGE, Object, objects,
    users::{ARGOCD, DEV_A, DEV_B, FLUX, OPERATOR},
};
use serde_json::{Value, json};

use super::{IMAGE, assert_says, assert_silent, autoscale, platform_deployment, stored, warning};
use crate::shared;

#[test]
fn a_deployer_that_resets_an_autoscaler_is_told_to_remove_the_field_from_git() {
    let scene = shared();
    for (user, manager) in [(ARGOCD, "argocd-controller"), (FLUX, "kustomize-controller")] {
        let web = objects::deployment("web", &scene.namespace("updates"));
        scene.make_as(&web, user, manager);
        assert_silent(autoscale(scene, &web, 3));
        let text = warning(scene.try_apply(&web, user, manager, true), "AutoscalerOverridden");
        assert_says(&text, &["remove spec.replicas from Git"]);
        scene.event(&web, "AutoscalerOverridden");

        // As Argo CD's client-side apply does it.
        autoscale(scene, &web, 3).assert_ok();
        let path = format!("{}?fieldManager={manager}", scene.path(&web));
        warning(scene.request("PATCH", &path, MERGE, &json!({"spec": {"replicas": 2}}), user), "AutoscalerOverridden");
        assert_eq!(stored(scene, &web, "/spec/replicas"), 2);
    }
}

#[test]
fn kubectl_prints_who_will_revert_a_patch_or_a_scale() {
    let scene = shared();
    let namespace = scene.namespace("updates");
    let web = objects::deployment("web", &namespace);
    scene.flux(&namespace, std::slice::from_ref(&web));
    let edits: [(&[&str], &str); 2] = [
        (&["set", "image", "deploy/web", "app=app:2"], IMAGE),
        (&["scale", "deploy/web", "--replicas=3"], "spec.replicas"),
    ];
    for (edit, path) in edits {
        let said = scene.kubectl(&[&["-n", &namespace], edit].concat(), DEV_A).assert_ok().text();
        assert_says(&said, &["[DriftWillRevert]", "reverted by Flux", &format!("flux-system/{namespace}"), path]);
    }
    scene.event(&web, "DriftWillRevert");
}

#[test]
fn changing_any_deployers_mark_is_warned_of() {
    let scene = shared();
    let namespace = scene.namespace("updates");
    let tracking = |app: &str| format!("{app}:/ConfigMap:{namespace}/marked-0");
    let both = |prefix: &str, name: &str| json!({format!("{prefix}name"): name, format!("{prefix}namespace"): "apps"});
    type Naming<'a> = &'a dyn Fn(&str) -> Value;
    let marks: [(&str, Naming); 7] = [
        ("annotations", &|name| json!({"argocd.argoproj.io/tracking-id": tracking(name)})),
        ("annotations", &|name| both("meta.helm.sh/release-", name)),
        ("annotations", &|name| json!({"config.k8s.io/owning-inventory": name})),
        ("labels", &|name| both("kustomize.toolkit.fluxcd.io/", name)),
        ("labels", &|name| both("helm.toolkit.fluxcd.io/", name)),
        ("labels", &|name| json!({"applyset.kubernetes.io/part-of": format!("applyset-{name}-v1")})),
        ("labels", &|name| json!({"kapp.k14s.io/app": name})),
    ];
    for (number, (map, mark)) in marks.into_iter().enumerate() {
        let object = scene.make(&objects::configmap(&format!("marked-{number}"), &namespace));
        let write = |marks: Value| scene.patch(&object, json!({"metadata": {map: marks}}), DEV_A);
        assert_silent(write(mark("first")));
        assert_says(&warning(write(mark("second")), "TrackingChanged"), &["first", "second"]);
        warning(write(Value::Null), "TrackingChanged");
    }
}

#[test]
fn wiping_managed_fields_and_removing_a_lock_are_warned_of() {
    let scene = shared();
    let settings = objects::configmap("settings", &scene.namespace("updates"));
    scene.make_as(&settings.clone().labelled("prune-guard.dev/locked", "true"), DEV_B, "platform");
    warning(scene.try_apply(&settings, DEV_B, "platform", false), "LockRemoved");
    let wipe = scene.patch(&settings, json!({"metadata": {"managedFields": [{}]}}), DEV_A);
    assert_says(&warning(wipe, "ManagedFieldsWiped"), &["platform"]);
    for code in ["LockRemoved", "ManagedFieldsWiped"] {
        scene.event(&settings, code);
    }
}

#[test]
fn two_controllers_that_keep_changing_one_field_are_warned_of() {
    let scene = shared();
    let web = platform_deployment(scene);
    let set = |seconds: u32, manager: &str| {
        let path = format!("{}?fieldManager={manager}", scene.path(&web));
        scene.request("PATCH", &path, MERGE, &json!({"spec": {"minReadySeconds": seconds}}), OPERATOR)
    };
    for (seconds, manager) in (1..).zip(["one", "two", "one", "two"]) {
        assert_silent(set(seconds, manager));
    }
    assert_says(&warning(set(5, "one"), "FieldContention"), &["spec.minReadySeconds", "one", "two"]);
    scene.event(&web, "FieldContention");
}

#[test]
fn a_flow_schema_that_points_at_the_exempt_level_is_warned_of() {
    let scene = shared();
    let schema = |name: &str, level: &str| {
        objects::object("flowcontrol.apiserver.k8s.io/v1", "FlowSchema", name, "")
            .with(json!({"spec": {"priorityLevelConfiguration": {"name": level}}}))
    };
    let apply = |name: &str, level| scene.try_apply(&schema(name, level), DEV_A, "kubectl", false);
    let name = scene.unique("vip");
    warning(apply(&name, "exempt"), "ExemptFlowSchema");
    assert_silent(apply(&name, "workload-low"));
    warning(apply(&name, "exempt"), "ExemptFlowSchema");
    assert_silent(apply("openshift-apiserver-sar", "exempt"));
    for name in [&name, "openshift-apiserver-sar"] {
        scene.passes(&schema(name, ""), DEV_A);
    }
}
