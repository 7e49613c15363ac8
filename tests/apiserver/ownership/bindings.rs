//! ClusterRoleBindings.

use harness::{objects::*, users::*};
use serde_json::{Value, json};

use super::support::*;

/// A grant to an account that the default policy takes for a deployer's, or for none.
fn grant(name: &str, ns: &str, account: &str) -> Value {
    cluster_role_binding(
        &format!("{ns}-{name}"),
        "view",
        json!({"kind": "ServiceAccount", "namespace": ns, "name": account}),
    )
}

#[test]
fn only_a_person_takes_the_last_grant_from_a_deployer() {
    let (scene, ns, person) = stage("grants");
    let grants = [grant("a", &ns, "helm-controller"), grant("b", &ns, "helm-controller"), grant("c", &ns, "web")];
    scene.flux(&ns, &[&grants[..], &[configmap("kept", &ns)]].concat());
    untouched(scene, &grants[2], FLUX);
    untouched(scene, &grants[0], FLUX);
    says(&scene.refused(&grants[1], "InUse", FLUX), &[&format!("{ns}:helm-controller"), "last grant"]);
    scene.refused(&grants[1], "InUse", OPERATOR);
    untouched(scene, &grants[1], &person);
}

#[test]
fn a_deployer_may_not_take_the_guards_own_grant() {
    let own = object(RBAC, "ClusterRoleBinding", harness::GUARD, "");
    let message = private().dry_delete(&own, TENANT).assert_refused("UnknownOwner");
    says(&message, &["last grant of cluster rights to system:serviceaccount:prune-guard:prune-guard"]);
}

#[test]
fn a_persons_pass_does_not_reach_a_grant_inside_a_cascade() {
    let (scene, ns, person) = stage("cascaded");
    let binding = grant("a", &ns, "helm-controller");
    let application = scene.argo(&ns, std::slice::from_ref(&binding), &[]);
    says(&scene.refused(&application, "CascadeUnsafe", &person), &["InUse"]);
    let with_account = scene.argo(&ns, &[binding, object("v1", "ServiceAccount", "helm-controller", &ns)], &[]);
    untouched(scene, &with_account, &person);
}

#[test]
fn argo_cd_renames_a_binding_before_the_new_one_exists_unless_it_is_its_own() {
    let (scene, ns, _) = stage("rename");
    let controller = format!("system:serviceaccount:{ns}:argocd-application-controller");
    let rename = |app: &str, account: &str| {
        let app = format!("{ns}-{app}");
        let old = [scene.argo_apply(&app, &grant(&format!("{account}-old"), &ns, account))];
        scene.argo_application(&app, &[grant(&format!("{account}-new"), &ns, account)], &old, json!({}));
        old[0].clone()
    };
    // The Applications are not in this controller's namespace, so only the index can find them.
    passes_soon(scene, &rename("flux", "helm-controller"), &controller);
    let own = rename("argo", "argocd-application-controller");
    says(&refused_soon(scene, &own, "InUse", &controller), &["PruneLast=true"]);
}

#[test]
fn flux_renames_a_deployers_binding_by_applying_the_new_one_first() {
    let (scene, ns, _) = stage("replace");
    let old = grant("old", &ns, "kustomize-controller");
    scene.flux(&ns, &[old.clone(), configmap("kept", &ns)]);
    scene.refused(&old, "InUse", FLUX);
    scene.flux_apply(&ns, &grant("new", &ns, "kustomize-controller"));
    untouched(scene, &old, FLUX);
}
