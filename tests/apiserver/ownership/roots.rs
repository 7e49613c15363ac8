//! Deleting an Application, an ApplicationSet or a Kustomization.

use harness::{Object, objects::*, users::*};
use serde_json::{Value, json};

use super::support::*;

#[test]
fn an_application_is_refused_for_its_failing_members_and_passes_without_its_finalizer() {
    let (scene, ns, person) = stage("application");
    let members =
        [argo_claim(scene, &ns, &pvc("db", &ns), "Delete"), scene.argo_apply(&ns, &configmap("harmless", &ns))];
    let application = scene.argo_application(&ns, &members, &[], json!({}));
    let message = scene.refused(&application, "CascadeUnsafe", &person);
    says(&message, &["2 objects", &format!("PersistentVolumeClaim {ns}/db (1Gi, DataLoss)")]);
    assert!(!message.contains("harmless"), "{message}");
    scene.patch(&application, json!({"metadata": {"finalizers": null}}), &person).assert_ok();
    untouched(scene, &application, &person);
    scene.refused(&members[0], "UnknownOwner", ARGOCD);
}

#[test]
fn a_harmless_application_goes_with_its_namespace_and_its_retained_claim() {
    let (scene, ns, person) = stage("harmless");
    let claim = argo_claim(scene, &ns, &pvc("db", &ns), "Retain");
    let members = [namespace(&ns), pvc("db", &ns), deployment("web", &ns).mounting(&claim), service("web", &ns)];
    untouched(scene, &scene.argo(&ns, &members, &[]), &person);
    members.iter().rev().for_each(|member| untouched(scene, member, ARGOCD));
}

#[test]
fn an_application_may_not_take_a_namespace_that_holds_anothers_objects() {
    let (scene, ns, person) = stage("squatted");
    let application = scene.argo(&ns, &[namespace(&ns)], &[]);
    let stranger = scene.make(&configmap("stranger", &ns));
    says(&scene.refused(&application, "CascadeUnsafe", &person), &["NamespaceNotEmpty"]);
    scene.passes(&stranger, &person);
    untouched(scene, &application, &person);
}

#[test]
fn an_approval_of_an_application_of_applications_carries_to_the_last_claim() {
    let (scene, ns, person) = stage("nested");
    let claim = argo_claim(scene, &ns, &pvc("db", &ns), "Delete");
    let child = scene.argo_application(&ns, std::slice::from_ref(&claim), &[], json!({}));
    let top = format!("{ns}-top");
    let id = format!("{top}:argoproj.io/Application:argocd/{ns}");
    scene.patch(&child, json!({}).annotated(TRACKING, &id), ARGOCD).assert_ok();
    let root = scene.argo_application(&top, std::slice::from_ref(&child), &[], json!({}));
    says(&scene.refused(&root, "CascadeUnsafe", &person), &[&format!("{ns}/db")]);
    scene.approve(&format!("application/{top}"), &["-n", "argocd"], DEV_B);
    // Until the root goes, its approval is no licence for the members.
    scene.refused(&claim, "DataLoss", ARGOCD);
    [(&root, &*person), (&child, ARGOCD), (&claim, ARGOCD)]
        .iter()
        .for_each(|(object, by)| untouched(scene, object, by));
}

#[test]
fn an_application_set_takes_its_applications_along_unless_they_are_orphaned() {
    let (scene, ns, person) = stage("set");
    let [approved, orphaning] = ["approved", "orphaning"].map(|name| {
        let app = format!("{ns}-{name}");
        let set = scene.make(&object("argoproj.io/v1alpha1", "ApplicationSet", &app, "argocd"));
        let claim = argo_claim(scene, &app, &pvc(name, &ns), "Delete");
        let application = scene.argo_application(&app, std::slice::from_ref(&claim), &[], json!({}).child_of(&set));
        says(&refused_soon(scene, &set, "CascadeUnsafe", &person), &[&format!("{ns}/{name}")]);
        (set, application, claim)
    });
    scene.delete_with(&orphaning.0, json!({"propagationPolicy": "Orphan"}), &person).assert_ok();
    scene.refused(&orphaning.1, "CascadeUnsafe", &person);

    let (set, application, claim) = approved;
    approval(scene, &set);
    scene.passes(&set, &person);
    // The garbage collector may not know the kind yet.
    scene.passes(&application, "system:serviceaccount:kube-system:generic-garbage-collector");
    untouched(scene, &claim, ARGOCD);
}

#[test]
fn a_kustomization_cascades_only_as_its_spec_says() {
    let (scene, ns, person) = stage("kustomization");
    let claim = [flux_claim(scene, &ns, &pvc("db", &ns), "Delete")];
    let verdict = |spec: Value| scene.dry_delete(&cascading(scene, &ns, &claim, json!({"spec": spec})), &person);
    verdict(json!({})).assert_refused("CascadeUnsafe");
    verdict(json!({"prune": false, "deletionPolicy": "Delete"})).assert_refused("CascadeUnsafe");
    for spec in [json!({"prune": false}), json!({"suspend": true}), json!({"deletionPolicy": "Orphan"})] {
        verdict(spec).assert_ok();
    }
}

#[test]
fn a_root_of_another_cluster_passes_unless_it_lists_a_protected_kind() {
    let (scene, ns, person) = stage("far");
    let remote = json!({"spec": {"destination": {"server": "https://edge.invalid"}}});
    let stateful = scene.argo_application(&ns, &[pvc("db", "far")], &[], remote.clone());
    says(&scene.refused(&stateful, "CascadeUnsafe", &person), &["far/db in another cluster"]);
    let stateless = [service("web", "far"), secret("key", "far", "x"), idle("web", "far")];
    untouched(scene, &scene.argo_application(&ns, &stateless, &[], remote), &person);
}

#[test]
fn a_cascade_that_the_guard_never_saw_is_judged_when_its_deletes_come() {
    let (scene, ns, person) = stage("unseen");
    let root = cascading(scene, &ns, &[], json!({"spec": {"suspend": true}}));
    untouched(scene, &root, &person);
    let members = [flux_claim(scene, &ns, &pvc("db", &ns), "Delete"), scene.flux_apply(&ns, &configmap("a", &ns))];
    cascading(scene, &ns, &members, json!({}));
    scene.refused(&members[0], "DataLoss", FLUX);
    refused_soon(scene, &members[1], "PruneHeld", FLUX);
}
