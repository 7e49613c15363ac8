//! Certificates, ExternalSecrets and the Secrets that they make.

use harness::{Object, objects::*, users::*};
use serde_json::json;

use super::support::*;

const CERT_MANAGER: &str = "controller.cert-manager.io/fao";

#[test]
fn a_certificates_secret_is_deleted_to_have_it_reissued_but_its_maker_stays_while_it_is_used() {
    let (scene, ns, person) = stage("certificate");
    install(scene, "cert-manager.io/v1", "Certificate");
    let maker = object("cert-manager.io/v1", "Certificate", "web", &ns).with(json!({"spec": {"secretName": "tls"}}));
    let tls = secret("tls", &ns, "key").labelled(CERT_MANAGER, "true");
    scene.make(&maker);
    scene.make(&tls);
    scene.flux(&ns, &[idle("one", &ns).mounting(&tls)]);
    scene.argo(&ns, &[idle("two", &ns).mounting(&tls)], &[]);
    await_applications(scene, &ns);
    says(&refused_soon(scene, &maker, "InUse", &person), &[&format!("Secret {ns}/tls"), "Deployment"]);
    untouched(scene, &tls, &person);

    ["one", "two"].iter().for_each(|name| untouched(scene, &idle(name, &ns), &person));
    passes_soon(scene, &maker, &person);
}

#[test]
fn a_generated_secret_without_a_maker_stays_while_even_a_bare_pod_uses_it() {
    let (scene, ns, person) = stage("makerless");
    let tls = scene.make(&secret("tls", &ns, "key").labelled(CERT_MANAGER, "true"));
    let user = scene.make(&pod("web", &ns).mounting(&tls));
    says(&scene.refused(&tls, "InUse", &person), &[&format!("Pod {ns}/web"), "nothing will write it again"]);
    scene.set_status(&user, json!({"phase": "Succeeded"}), ADMIN);
    untouched(scene, &tls, &person);
}

#[test]
fn an_external_secret_that_cannot_write_again_keeps_its_secret() {
    let (scene, ns, person) = stage("external");
    install(scene, "external-secrets.io/v1", "ExternalSecret");
    let maker = |patch| scene.make(&object("external-secrets.io/v1", "ExternalSecret", "db", &ns).with(patch));
    let made = secret("db", &ns, "password").labelled("reconcile.external-secrets.io/managed", "true");
    let made = scene.make(&made.child_of(&maker(json!({}))));
    let user = scene.make(&idle("web", &ns).mounting(&made));
    refused_soon(scene, &maker(json!({})), "InUse", &person);
    scene.dry_delete(&made, &person).assert_ok();
    maker(json!({"status": {"conditions": [{"type": "Ready", "status": "False"}]}}));
    scene.refused(&made, "InUse", &person);
    let merging = maker(json!({"spec": {"target": {"creationPolicy": "Merge"}}}));
    scene.refused(&made, "InUse", &person);
    untouched(scene, &user, &person);
    passes_soon(scene, &merging, &person);
}
