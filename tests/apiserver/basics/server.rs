//! Probes, metrics, certificates from files, and bodies that are no review.

use harness::Object;
use serde_json::json;

use super::{Team, assert_says, development_certificates, exclusive, team};

#[test]
fn the_probes_answer_and_reviews_are_not_served_in_the_clear() {
    let status = |path| crate::shared().guard.admin_page(path).unwrap().status;
    assert_eq!(["/healthz", "/readyz", "/metrics", "/validate"].map(status), [200, 200, 200, 404]);
}

#[test]
fn metrics_count_reviews_and_refusals_and_name_no_object() {
    let scene = exclusive();
    let team = Team::on(&scene, "counted");
    let web = team.balancer("storefront");
    let read = || {
        [
            scene.guard.metric("prune_guard_refusals_total", &[("reason", "AddressLoss"), ("dry_run", "false")]),
            scene.guard.metric("prune_guard_reviews_total", &[("operation", "DELETE"), ("verdict", "refused")]),
        ]
        .map(Option::unwrap)
    };
    let before = read();
    team.is_refused(&web, "AddressLoss");
    assert_eq!(read(), before.map(|count| count + 1.0));
    let page = scene.guard.metrics();
    assert_says(&page, &["prune_guard_review_duration_seconds_bucket{", "prune_guard_holds 0"]);
    assert!(!page.contains("storefront") && !page.contains(&team.home), "{page}");
}

#[test]
fn refusals_are_counted_by_team_for_a_bounded_number_of_teams() {
    let scene = exclusive();
    assert_eq!(scene.guard.metric("prune_guard_team_refusals_total", &[]), None);
    let teams = [Some("shop"), Some("search"), None].map(|name| {
        let team = Team::on(&scene, "by-team");
        scene.patch(&team.own_namespace(), json!({"metadata": {"labels": {"team": name}}}), &team.person).assert_ok();
        team
    });
    scene.set_policy(json!({"metrics": {"teamLabel": "team", "maxTeams": 1}}));
    for team in &teams {
        let web = team.balancer("web");
        scene.dry_delete(&web, &team.person).assert_refused("AddressLoss");
        team.is_refused(&web, "AddressLoss");
    }
    let count =
        |team| scene.guard.metric("prune_guard_team_refusals_total", &[("team", team), ("reason", "AddressLoss")]);
    assert_eq!(["shop", "search", "other", "none"].map(count), [Some(1.0), None, Some(1.0), Some(1.0)]);
}

#[test]
fn a_certificate_from_certs_dev_is_served_and_its_ca_is_published() {
    let scene = exclusive();
    let ca = std::fs::read_to_string(development_certificates().join("ca.crt")).unwrap();
    assert_eq!(scene.ca_bundle().trim(), ca.trim());
    assert_eq!(scene.guard.post_review(&ca, b"{}").unwrap().status, 400);
    scene.await_called();
}

#[test]
fn a_body_that_is_no_review_gets_its_cause_and_is_never_allowed() {
    let team = team("bodies");
    let ca = team.ca_bundle();
    let deep = "[".repeat(100_000);
    let unreadable: [&[u8]; 8] = [
        b"",
        b"hello",
        b"\xff\xfe\0",
        b"null",
        b"[]",
        b"{}",
        br#"{"kind":"AdmissionReview","request":{"ui"#,
        deep.as_bytes(),
    ];
    for body in unreadable {
        let reply = team.guard.post_review(&ca, body).unwrap();
        assert_eq!(reply.status, 400);
        assert_says(reply.message(), &["no AdmissionReview"]);
    }
    let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
        "uid": "7", "kind": {"kind": "ConfigMap"}, "operation": "DELETE", "dryRun": true,
        "userInfo": {"username": team.person}, "oldObject": {"metadata": {"name": "a", "namespace": team.home}},
    }});
    let answer = |patch| {
        let body = review.clone().with(patch).to_string();
        team.guard.post_review(&ca, body.as_bytes()).unwrap().assert_ok().body["response"].take()
    };
    let incomplete = [
        (json!({"kind": "Pod"}), "no AdmissionReview"),
        (json!({"request": {"oldObject": null}}), "oldObject"),
        (json!({"request": {"operation": "SHRED"}}), "operation"),
        (json!({"request": {"userInfo": null}}), "userInfo"),
        (json!({"request": {"dryRun": "yes"}}), "wrong type"),
    ];
    for (patch, cause) in incomplete {
        let response = answer(patch);
        assert_eq!((&response["allowed"], response.text("/uid")), (&json!(false), "7"));
        assert_says(response.text("/status/message"), &["[InvalidReview]", cause]);
    }
    assert_eq!(answer(json!({}))["allowed"], true);
}
