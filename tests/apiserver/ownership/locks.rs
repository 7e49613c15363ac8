//! `Locked`: the guard's label, peers' labels and deployers' keep marks.

use harness::{Object, objects::*, users::*};
use serde_json::json;

use super::support::*;

#[test]
fn a_lock_label_holds_against_everyone_and_only_with_its_value() {
    let (scene, ns, person) = stage("locks");
    for (label, locking, other) in [
        (LOCK, "true", "false"),
        ("policy.kruise.io/delete-protection", "Always", "Cascading"),
        ("resourcetemplate.karmada.io/deletion-protected", "Always", "Never"),
    ] {
        let locked = scene.make(&configmap("settings", &ns).labelled(label, locking));
        for caller in [&person, ADMIN, FLUX, OPERATOR] {
            says(&scene.refused(&locked, "Locked", caller), &[&format!("{label}={locking}")]);
        }
        untouched(scene, &scene.make(&locked.labelled(label, other)), &person);
    }
}

#[test]
fn a_lock_holds_on_a_kind_that_is_otherwise_not_guarded() {
    let (scene, ns, person) = stage("anykind");
    let limits = scene.make(&object("v1", "LimitRange", "limits", &ns).labelled(LOCK, "true"));
    scene.refused(&limits, "Locked", &person);
    untouched(scene, &scene.make(&limits.labelled(LOCK, "false")), &person);
}

#[test]
fn a_keep_mark_holds_against_every_deployer_and_not_against_a_person() {
    let (scene, ns, person) = stage("keep");
    for (key, value) in [
        ("argocd.argoproj.io/sync-options", "Validate=false, Prune=false"),
        ("argocd.argoproj.io/sync-options", "Delete=false"),
        ("kustomize.toolkit.fluxcd.io/prune", "Disabled"),
        ("helm.sh/resource-policy", "keep"),
        ("cli-utils.sigs.k8s.io/on-remove", "keep"),
        ("kapp.k14s.io/delete-strategy", "orphan"),
    ] {
        let kept = scene.make(&configmap("settings", &ns).annotated(key, value));
        for deployer in [ARGOCD, FLUX, FLUX_HELM, FLEET, HUB] {
            says(&scene.refused(&kept, "Locked", deployer), &["keep mark"]);
        }
        untouched(scene, &kept, &person);
    }
}

#[test]
fn a_cascade_skips_the_marks_its_deployer_honours_and_is_stopped_by_the_others() {
    let (scene, ns, person) = stage("honoured");
    let claim =
        |option| argo_claim(scene, &ns, &pvc("db", &ns).annotated("argocd.argoproj.io/sync-options", option), "Delete");
    let application = scene.argo_application(&ns, &[claim("Prune=false")], &[], json!({}));
    says(&scene.refused(&application, "Locked", &person), &[&format!("{ns}/db"), "Prune=false"]);
    approval(scene, &application);
    scene.refused(&application, "Locked", &person);

    let other = format!("{ns}-spared");
    let spared = pvc("spared", &ns).annotated("argocd.argoproj.io/sync-options", "Delete=false");
    let spared = argo_claim(scene, &other, &spared, "Delete");
    untouched(scene, &scene.argo_application(&other, &[spared], &[], json!({})), &person);
}
