//! Flux Kustomizations.

use harness::{Object, objects::*, users::*};
use serde_json::json;

use super::support::*;

#[test]
fn flux_prunes_what_it_lists_and_not_what_only_carries_its_labels() {
    let (scene, ns, _) = stage("flux");
    let [listed, copy] = ["listed", "copy"].map(|name| scene.flux_apply(&ns, &pvc(name, &ns)));
    scene.flux_kustomization(&ns, &[listed.clone(), configmap("kept", &ns)], json!({}));
    says(&scene.refused(&copy, "UnknownOwner", FLUX), &[&format!("Kustomization flux-system/{ns} never applied it")]);
    untouched(scene, &listed, FLUX);
}

#[test]
fn a_deployer_may_not_delete_a_protected_object_that_nothing_ties_to_it() {
    let (scene, ns, _) = stage("untied");
    let claim = scene.make(&pvc("db", &ns));
    for deployer in [FLUX, ARGOCD, FLUX_HELM] {
        says(&scene.refused(&claim, "UnknownOwner", deployer), &["no owner of that deployer"]);
    }
    untouched(scene, &claim, OPERATOR);
}

#[test]
fn the_account_that_a_kustomization_names_is_flux() {
    let (scene, ns, _) = stage("tenant");
    let tenant = format!("system:serviceaccount:flux-system:{ns}");
    let [listed, copy] = ["listed", "copy"].map(|name| scene.flux_apply(&ns, &pvc(name, &ns)));
    let inventory = [listed.clone(), configmap("kept", &ns)];
    scene.flux_kustomization(&ns, &inventory, json!({"spec": {"serviceAccountName": ns}}));
    refused_soon(scene, &copy, "UnknownOwner", &tenant);
    passes_soon(scene, &listed, &tenant);
    untouched(scene, &copy, &format!("{tenant}-other"));
}

#[test]
fn rbac_names_with_colons_are_found_in_an_inventory() {
    let (scene, ns, _) = stage("colons");
    let role = [object(RBAC, "ClusterRole", &format!("system:{ns}:reader"), "")];
    scene.flux(&ns, &role);
    scene.argo_application(&ns, &role, &[], json!({}));
    says(&refused_soon(scene, &role[0], "SharedResource", FLUX), &[role[0].name(), "Application"]);
}

#[test]
fn an_inventory_of_another_cluster_claims_nothing_here() {
    let (scene, ns, _) = stage("remote");
    let config = [configmap("settings", &ns)];
    scene.flux(&ns, &[config[0].clone(), configmap("kept", &ns)]);
    let twin = format!("{ns}-twin");
    scene.flux_kustomization(&twin, &config, json!({}));
    refused_soon(scene, &config[0], "SharedResource", FLUX);
    scene.flux_kustomization(&twin, &config, json!({"spec": {"kubeConfig": {"secretRef": {"name": "edge"}}}}));
    passes_soon(scene, &config[0], FLUX);
}
