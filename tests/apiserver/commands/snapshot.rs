use base64::prelude::{BASE64_STANDARD, Engine};
use harness::{
    Object, Output, Program, objects,
    users::{ADMIN, ARGOCD},
    wait_for,
};
use serde_json::json;

use super::{assert_line, file, run, scene, user_with};

#[test]
fn holds_no_secret_data_tokens_or_url_credentials() {
    const SECRET: &str = "hunter2-canary";
    let scene = scene();
    let shop = scene.namespace("redact");
    let url = format!("https://bot:{SECRET}@git.invalid/shop?token={SECRET}");
    let leaky = |object: serde_json::Value| object.labelled("api-token", SECRET).annotated("note", &url);
    scene.make(&leaky(objects::namespace(&shop)));
    let applied = leaky(objects::secret("applied", &shop, SECRET)).labelled("harmless-looking", SECRET);
    scene.run(Program::Kubectl, &["apply", "-f", "-"], &applied.to_string(), ADMIN).assert_ok();
    scene.helm_release(Program::Helm4, "shop", &shop, &[objects::secret("charted", &shop, SECRET)], ADMIN).assert_ok();
    scene.make(&leaky(objects::configmap("settings", &shop)).with(json!({"data": {"password": SECRET}})));
    let container = json!({"name": "app", "image": "app:1", "env": [{"name": "PASSWORD", "value": SECRET}]});
    scene.make(&objects::pod("app", &shop).with(json!({"spec": {"containers": [container]}})));
    let source = json!({"spec": {"source": {"repoURL": url}}, "status": {"sync": {"revision": url}}});
    scene.argo_application(&shop, &[], &[], source);
    scene.cli(&["approve", "cm/settings", "-n", &shop, "--reason", &format!("see {url}")], ADMIN).assert_ok();

    let text = run("snapshot", "", ADMIN).assert_ok().stdout;
    for kept in [
        format!("/Secret/{shop}/applied"),
        format!("helm.sh/Release/{shop}/shop"),
        "see https://REDACTED@git.invalid".into(),
    ] {
        assert!(text.contains(&kept), "{kept} is missing");
    }
    for secret in [SECRET, &BASE64_STANDARD.encode(SECRET), "PRIVATE KEY"] {
        assert_eq!(text.lines().find(|line| line.contains(secret)), None);
    }
}

#[test]
fn lists_the_holds_of_its_moment() {
    let scene = scene();
    let shop = scene.namespace("held");
    let map = objects::configmap("only", &shop);
    scene.argo(&shop, &[], std::slice::from_ref(&map));
    scene.refused(&map, "EmptyRender", ARGOCD);
    let own = |holds: Output| {
        holds.assert_ok().json().as_array()?.iter().find(|hold| hold.text("/name").contains(&shop)).cloned()
    };
    let live = wait_for("the hold", || own(run("holds -o json", "", ADMIN)));
    let snapshot = run("snapshot", "", ADMIN).assert_ok().stdout;
    assert_eq!(own(run("holds -o json --snapshot -", &snapshot, ADMIN)), Some(live));
}

#[test]
fn what_it_could_not_read_is_unknown_and_not_absent() {
    let scene = scene();
    let shop = scene.namespace("partial");
    scene.bind(&objects::pvc("db", &shop), "Retain");
    let explain = |snapshot: &str| run(&format!("explain pvc/db -n {shop} --snapshot {}", file(snapshot)), "", ADMIN);
    explain(&run("snapshot", "", ADMIN).assert_ok().stdout).assert_ok();

    let resources = ["namespaces", "configmaps", "persistentvolumeclaims", "persistentvolumes"];
    let narrow = user_with(scene, json!([{"apiGroups": [""], "resources": resources, "verbs": ["get", "list"]}]));
    let partial = run("snapshot", "", &narrow).assert_code(3);
    assert_line(&partial.stderr, &["could not list ", "forbidden by RBAC"]);
    assert_eq!(partial.json()["unread"]["Pod"], "list pods: forbidden by RBAC");
    assert_line(&explain(&partial.stdout).assert_code(3).stdout, &["[EvidenceUnavailable]", "forbidden by RBAC"]);
}
