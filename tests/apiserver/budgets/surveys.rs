//! Flux and ApplicationSets, whose plans the guard learns by surveying a round.

use harness::{Object, Scene, objects, users};
use serde_json::{Value, json};

use super::world::*;

#[test]
fn an_empty_render_loses_five_ordinary_objects_however_often_flux_retries() {
    let scene = &*with_policy(json!({}));
    let name = scene.namespace("empty");
    let objects = application(&name, 200);
    let mut flux = Flux::deploy(scene, &name, &objects, true);
    go_live(scene, &name);
    flux.round("empty", &[]);
    // The limit was passed in mid-round, before the guard could know that nothing is rendered.
    assert_eq!(hold(scene, &name, "EmptyRender", 195)["spec"]["inventoryCount"], 200);
    flux.round("empty", &[]);
    flux.round("still empty", &[]);
    assert_eq!((lost(scene, &objects), lost(scene, &objects[2..199])), (5, 5));

    flux.round("reverted", &objects);
    await_no_hold(scene, &name);
}

#[test]
fn a_small_empty_render_is_held_at_the_retry() {
    let scene = &*with_policy(json!({"blastRadius": {"maxPercent": 100}}));
    let name = scene.namespace("small");
    let objects = configmaps(&name, 8);
    let mut flux = Flux::deploy(scene, &name, &objects, true);
    assert_eq!(coded(&flux.round("empty", &[]), "Surveying"), 3);
    flux.await_wake();
    flux.round("empty", &[])[0].assert_refused("EmptyRender");
    assert_eq!(lost(scene, &objects), 5);

    release(scene, &hold(scene, &name, "EmptyRender", 3));
    flux.await_wake();
    all_pass(flux.round("empty", &[]));
}

#[test]
fn a_routine_prune_passes_at_the_retry_that_the_guard_asks_flux_for() {
    let scene = &*with_policy(json!({}));
    for count in [1, 12, 40] {
        let name = scene.namespace("routine");
        let objects = configmaps(&name, 200);
        let mut flux = Flux::deploy(scene, &name, &objects[..count], true).listing(&objects);
        assert_eq!(coded(&flux.round("next", &objects[count..]), "Surveying"), count.saturating_sub(5));
        if count > 5 {
            flux.await_wake();
            all_pass(flux.round("next", &objects[count..]));
        }
        assert_eq!((lost(scene, &objects[..count]), holds(scene, &name).len()), (count, 0));
    }
}

#[test]
fn a_surveyed_set_with_a_failing_member_waits_for_its_approval() {
    let scene = &*with_policy(json!({}));
    let name = scene.namespace("member");
    let mut objects = application(&name, 30);
    objects.swap(1, 28);
    let mut flux = Flux::deploy(scene, &name, &objects, true);
    go_live(scene, &name);
    flux.round("next", &objects[8..])[0].assert_refused("DataLoss");
    flux.await_wake();
    assert_eq!(coded(&flux.round("next", &objects[8..]), "PruneHeld"), 2);
    hold(scene, &name, "DataLoss", 3);

    scene.approve("pvc/db", &["-n", &name], users::DEV_B);
    flux.await_wake();
    all_pass(flux.round("next", &objects[8..]));
    await_no_hold(scene, &name);
}

#[test]
fn flux_loses_no_protected_object_before_the_round_is_judged() {
    let scene = &*with_policy(json!({}));
    let name = scene.namespace("harmless");
    let objects = [objects::pvc("unbound", &name), objects::configmap("a", &name), objects::configmap("b", &name)];
    let mut flux = Flux::deploy(scene, &name, &objects, true);
    flux.round("empty", &[])[0].assert_refused("Surveying");
    flux.await_wake();
    flux.round("empty", &[])[0].assert_refused("EmptyRender");
    assert_eq!(lost(scene, &objects), 0);

    flux.round("no claim", &objects[1..])[0].assert_refused("Surveying");
    flux.await_wake();
    all_pass(flux.round("no claim", &objects[1..]));
}

#[test]
fn flux_loses_no_owner_with_its_contents_before_the_round_is_judged() {
    let scene = &*with_policy(json!({}));
    let name = scene.unique("parent");
    let child = |n| {
        objects::object("kustomize.toolkit.fluxcd.io/v1", "Kustomization", &format!("{name}-{n}"), "flux-system")
            .with_finalizer("finalizers.fluxcd.io")
            .with(json!({"spec": {"prune": true}}))
    };
    let children: Vec<_> = (0..3).map(child).collect();
    let mut flux = Flux::deploy(scene, &name, &children, true);
    assert_eq!(coded(&flux.round("empty", &[]), "Surveying"), 3);
    flux.await_wake();
    flux.round("empty", &[])[0].assert_refused("EmptyRender");
    assert_eq!(lost(scene, &children), 0);

    flux.round("one less", &children[1..])[0].assert_refused("Surveying");
    flux.await_wake();
    all_pass(flux.round("one less", &children[1..]));
}

#[test]
fn an_older_flux_gets_no_survey_and_what_it_forgets_stays_on_record() {
    let scene = crate::shared();
    let name = scene.namespace("old-flux");
    let objects = application(&name, 30);
    let mut flux = Flux::deploy(scene, &name, &objects, false);
    go_live(scene, &name);
    let rendered = &objects[20..];
    let replies = flux.round("next", rendered);
    assert_eq!((lost(scene, &objects), coded(&replies, "Surveying")), (15, 0));
    hold(scene, &name, "BlastRadius", 3);

    all_pass(flux.round("next", rendered));
    let record = hold(scene, &name, "DataLoss", 5);
    assert_eq!(record.text("/spec/state"), "LeftBehind");
    let refusal = scene.cli(&["approve", &format!("hold/{}", record.name()), "--reason", "x"], users::DEV_B);
    assert!(refusal.assert_code(2).stderr.contains("only a record"));
}

/// Rounds of an ApplicationSet controller that wants these Applications gone.
fn rounds(scene: &Scene, applications: &[Value], count: usize) {
    let mut left = applications.to_vec();
    for _ in 0..count {
        left.retain(|application| !scene.delete(application, users::APPSET).is_ok());
    }
}

#[test]
fn an_empty_generator_loses_at_most_max_cascades_applications_and_none_when_strict() {
    let strict = include_str!("../../../policies/strict.yaml");
    for (policy, count, expected) in [(None, 200, 3), (None, 5, 3), (Some(strict), 20, 0), (Some(strict), 2, 0)] {
        let scene = &*with_policy(json!({}));
        policy.inspect(|text| scene.set_policy_text(text));
        let name = scene.unique("generated");
        let applications = application_set(scene, &name, count);
        rounds(scene, &applications, 2);
        assert_eq!(lost(scene, &applications), expected, "of {count}");
        assert_eq!(holds(scene, &name).len(), 1, "of {count}");
    }
}

#[test]
fn an_application_set_may_drop_many_of_many_at_its_second_round() {
    let scene = &*with_policy(json!({}));
    let name = scene.unique("fleet");
    let applications = application_set(scene, &name, 110);
    let mut dropped = 0;
    for count in [1, 12, 40] {
        rounds(scene, &applications[dropped..dropped + count], 2);
        dropped += count;
        assert_eq!((lost(scene, &applications), holds(scene, &name).len()), (dropped, 0));
    }
}
