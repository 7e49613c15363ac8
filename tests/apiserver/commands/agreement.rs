//! The commands and the webhook give one verdict, live and from a snapshot.

use harness::{
    Object, objects,
    users::{ADMIN, DEV_A, FLUX, username},
    wait_until,
};
use serde_json::{Value, json};

use super::{file, run, scene};

fn review(object: &Value, user: &str) -> Value {
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
        "uid": "1", "operation": "DELETE", "userInfo": {"username": username(user)}, "oldObject": object,
        "kind": {"group": object.group(), "version": object.version(), "kind": object.kind()},
    }})
}

#[test]
fn explain_and_check_agree_with_the_webhook_live_and_from_a_snapshot() {
    let scene = scene();
    let (shop, empty) = (scene.namespace("agree"), scene.namespace("agree-empty"));
    let claim = |name, reclaim| scene.bind(&objects::pvc(name, &shop), reclaim);
    let (doomed, retained, mounted) = (claim("db", "Delete"), claim("kept", "Retain"), claim("used", "Retain"));
    scene.make(&objects::pod("user", &shop).mounting(&mounted));
    let approved = claim("approved", "Delete");
    scene.approve("pvc/approved", &["-n", &shop], ADMIN);
    let locked = |object: Value| scene.make(&object.labelled("prune-guard.dev/locked", "true"));
    let shared = objects::configmap("shared", &shop);
    scene.flux(&shop, std::slice::from_ref(&shared));
    let application = scene.argo_application(&shop, &[shared.clone(), doomed.clone()], &[], json!({}));
    let definition = scene.make(&objects::crd("agree.example.com/v1", "Widget"));
    scene.make(&objects::object("agree.example.com/v1", "Widget", "one", &shop));
    let cases = [
        (doomed, DEV_A, Some("DataLoss")),
        (retained.clone(), DEV_A, None),
        (retained, FLUX, Some("UnknownOwner")),
        (mounted, DEV_A, Some("InUse")),
        (approved, DEV_A, None),
        (scene.address(&objects::load_balancer("web", &shop)), DEV_A, Some("AddressLoss")),
        (locked(objects::configmap("locked", &shop)), DEV_A, Some("Locked")),
        (locked(objects::pod("never-matched", &shop)), DEV_A, None),
        (shared, FLUX, Some("SharedResource")),
        (definition, DEV_A, Some("HasInstances")),
        (application, DEV_A, Some("CascadeUnsafe")),
        (objects::namespace(&shop), DEV_A, Some("Locked")),
        (objects::namespace(&empty), DEV_A, None),
    ];
    for (object, user, code) in &cases {
        wait_until(&format!("{code:?} on {}", object.describe()), || scene.dry_delete(object, user).code() == *code);
    }

    let snapshot = format!("--snapshot {}", file(&run("snapshot", "", ADMIN).assert_ok().stdout));
    let reviews: Vec<_> =
        cases.iter().map(|(object, user, _)| review(&scene.get(object).unwrap(), user).to_string()).collect();
    for source in ["", &snapshot] {
        let checked = run(&format!("check -f - -o json {source}"), &reviews.join("\n"), ADMIN).assert_code(1).json();
        for (at, (object, user, code)) in cases.iter().enumerate() {
            let (verdict, answer) = (&checked["items"][at], scene.dry_delete(object, user));
            assert_eq!(verdict["reason"].as_str(), *code, "{source}: {verdict}");
            assert_eq!(verdict["allowed"], answer.is_ok(), "{source}: {verdict}");
            let said = answer.message().split_once("denied the request: ").map(|(_, message)| message);
            assert_eq!(verdict["message"].as_str(), said, "{source}");
        }
        for (object, user, code) in [0, 1, 2, 7, 10].map(|at| &cases[at]) {
            let (kind, name, namespace) = (object.kind(), object.name(), object.namespace());
            let line = format!("explain {kind}/{name} -n {namespace} --as {} -o json {source}", username(user));
            assert_eq!(
                run(&line, "", ADMIN).assert_code(code.is_some().into()).json()["reason"].as_str(),
                *code,
                "{line}"
            );
        }
    }
}

#[test]
fn a_policy_is_tried_against_a_saved_review_before_it_ships() {
    let scene = scene();
    let shop = scene.namespace("trial");
    scene.make(&objects::namespace(&shop).labelled("stage", "preview"));
    let claim = scene.bind(&objects::pvc("db", &shop).labelled("tier", "gold"), "Delete");
    let snapshot = file(&run("snapshot", "", ADMIN).assert_ok().stdout);
    let check = |flags: &str| run(&format!("check -f - {flags}"), &review(&claim, DEV_A).to_string(), ADMIN);
    let lenient = file("overrides: [{reason: previews, mode: Allow, namespaceLabels: {stage: preview}}]");
    for source in [String::new(), format!("--snapshot {snapshot}")] {
        assert!(check(&source).assert_code(1).stdout.contains("[DataLoss]"));
        assert!(check(&format!("{source} --policy {lenient}")).assert_ok().stdout.contains("Lifted: [DataLoss]"));
    }
    scene.refused(&claim, "DataLoss", DEV_A);

    // The snapshot left this label out, which must not read as "not locked".
    let locking = file("locks: [{label: tier, values: [gold]}]");
    assert!(check(&format!("--policy {locking}")).assert_code(1).stdout.contains("[Locked]"));
    assert!(
        check(&format!("--policy {locking} --snapshot {snapshot}")).assert_code(3).stderr.contains("the label tier")
    );
}
