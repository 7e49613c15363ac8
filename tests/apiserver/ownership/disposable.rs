//! Namespaces labelled `prune-guard.dev/disposable`.

use harness::{Object, Scene, objects::*, users::*};
use serde_json::{Value, json};

use super::support::*;

fn disposable(scene: &Scene) -> Value {
    namespace(&scene.namespace("preview")).labelled("prune-guard.dev/disposable", "true")
}

#[test]
fn an_application_sets_previews_go_with_their_data_and_are_not_counted() {
    let scene = crate::shared();
    let set = scene.make(&object("argoproj.io/v1alpha1", "ApplicationSet", &scene.unique("previews"), "argocd"));
    let previews: Vec<_> = std::iter::repeat_with(|| {
        let home = disposable(scene);
        let name = home.name();
        let members = [scene.argo_apply(name, &home), scene.argo_apply(name, &load_balancer("web", name))];
        scene.address(&members[1]);
        (scene.argo_application(name, &members, &[], json!({}).child_of(&set)), members)
    })
    .take(7)
    .collect();
    previews.iter().for_each(|(_, members)| scene.await_pass(&members[1], DEV_A));
    scene.dry_delete(&set, DEV_A).assert_ok();
    for (application, members) in &previews {
        untouched(scene, application, APPSET);
        untouched(scene, &members[1], ARGOCD);
    }
    untouched(scene, &previews[0].1[0], ARGOCD);
}

#[test]
fn a_disposable_namespace_goes_with_all_but_what_is_locked() {
    let (scene, ns, person) = stage("labelled");
    scene.bind(&pvc("db", &ns), "Delete");
    scene.refused(&namespace(&ns), "NamespaceNotEmpty", &person);
    let home = scene.make(&namespace(&ns).labelled("prune-guard.dev/disposable", "true"));
    let locked = scene.make(&configmap("evidence", &ns).labelled(LOCK, "true"));
    scene.refused(&home, "Locked", &person);
    scene.refused(&locked, "Locked", &person);
    scene.make(&locked.labelled(LOCK, "false"));
    untouched(scene, &home, &person);
}

#[test]
fn a_root_that_reaches_outside_is_not_waved_through_nor_is_its_namespace() {
    let (scene, outside, person) = stage("outside");
    let home = scene.make(&disposable(scene));
    let (ns, app) = (home.name(), format!("{}_app", home.name()));
    let (own, foreign) =
        (argo_claim(scene, &app, &pvc("db", ns), "Delete"), argo_claim(scene, &app, &pvc("db", &outside), "Delete"));
    let placed = json!({"metadata": {"namespace": ns}, "status": {"controllerNamespace": "argocd"}});
    let write =
        |members: &[Value], patch: Value| scene.argo_application("app", members, &[], placed.clone().with(patch));
    scene.await_pass(&own, &person);

    let root = write(&[own.clone(), foreign, home.clone()], json!({}));
    says(&scene.refused(&root, "CascadeUnsafe", &person), &[&format!("{outside}/db")]);
    says(&scene.refused(&home, "CascadeUnsafe", &person), &["reaches outside", &format!("{outside}/db")]);

    write(&[pvc("db", ns)], json!({"spec": {"destination": {"server": "https://edge.invalid"}}}));
    says(&scene.refused(&root, "CascadeUnsafe", &person), &["another cluster"]);
    scene.refused(&home, "CascadeUnsafe", &person);

    write(&[own, scene.argo_apply(&app, &configmap("harmless", &outside))], json!({}));
    scene.dry_delete(&root, &person).assert_ok();
    untouched(scene, &home, &person);
}
