use harness::{
    Object, objects,
    users::{ADMIN, DEV_A},
};
use serde_json::json;

use super::{assert_line, run, scene, user_with};

#[test]
fn shows_each_relation_and_ends_with_a_command_that_works() {
    let scene = scene();
    let shop = scene.namespace("explain");
    scene.flux(&shop, &[objects::pvc("db", &shop)]);
    let claim = scene.bind(&objects::pvc("db", &shop), "Delete");
    scene.make(&objects::deployment("web", &shop).with(json!({"spec": {"replicas": 0}})).mounting(&claim));

    let text = run(&format!("explain pvc/db -n {shop}"), "", DEV_A).assert_code(1).stdout;
    assert!(
        text.starts_with(&format!("REFUSED delete of PersistentVolumeClaim {shop}/db by dev-a\n  [DataLoss] ")),
        "{text}"
    );
    assert_line(&text, &["mark", "Kustomization flux-system/", "Flux"]);
    assert_line(&text, &["inventory", "Kustomization flux-system/", "lists it"]);
    assert_line(&text, &["field manager", "kustomize-controller"]);
    assert_line(&text, &["finalizer", "kubernetes.io/pvc-protection", "kube-controller-manager"]);
    assert_line(&text, &["used by", "Deployment", "mounts it"]);
    assert_line(&text, &["storage", "PersistentVolume", "reclaim policy Delete"]);
    assert!(!text.contains('\x1b'), "colour outside a terminal");

    let command = text.lines().last().unwrap().split_once("prune-guard ").unwrap().1.replace('"', "");
    run(&command, "", DEV_A).assert_ok();
    let text = run(&format!("explain persistentvolumeclaims db -n {shop}"), "", DEV_A).assert_ok().stdout;
    assert_line(&text, &["approval", "Delete by dev-a, until"]);
    assert!(text.ends_with(&format!("kubectl delete pvc/db -n {shop}\n")), "{text}");
    scene.passes(&claim, DEV_A);
}

#[test]
fn a_root_shows_its_cascade_as_a_tree() {
    let scene = scene();
    let shop = scene.namespace("tree");
    let claim = scene.bind(&objects::pvc("db", &shop), "Delete");
    let inner = scene.argo(&shop, &[claim], &[]);
    let outer = format!("{shop}-root");
    scene.argo_application(&outer, &[inner], &[], json!({}));
    let text = run(&format!("explain applications/{outer} -n argocd"), "", ADMIN).assert_code(1).stdout;
    assert!(
        text.contains(&format!("└─ Application argocd/{shop}\n   └─ PersistentVolumeClaim {shop}/db [DataLoss]\n")),
        "{text}"
    );
}

#[test]
fn a_read_that_fails_deep_in_a_cascade_is_named_too() {
    let scene = scene();
    let shop = scene.namespace("deep");
    scene.argo(&shop, &[scene.bind(&objects::pvc("db", &shop), "Retain")], &[]);
    let snapshot = run("snapshot", "", ADMIN).assert_ok().json();
    let explain = |snapshot: &serde_json::Value| {
        run(&format!("explain application/{shop} -n argocd --snapshot -"), &snapshot.to_string(), ADMIN)
    };
    explain(&snapshot).assert_ok();
    let blind = snapshot.with(json!({"objects": {"Pod": null}}));
    assert_eq!(explain(&blind).assert_code(3).stderr, "error: could not read Pod: the snapshot leaves it out\n");
}

#[test]
fn runs_as_a_kubectl_plugin() {
    let scene = scene();
    let folder = std::path::Path::new(env!("CARGO_BIN_EXE_kubectl-prune_guard")).parent().unwrap();
    let mut kubectl = scene.command(harness::Program::Kubectl.path(), DEV_A);
    kubectl.env("PATH", folder).args(["prune-guard", "explain", "ns/kube-node-lease"]);
    assert_line(&scene.output(&mut kubectl, "").assert_code(1).stdout, &["[Locked]"]);
}

#[test]
fn a_name_that_means_nothing_is_bad_input() {
    for (target, cause) in
        [("pvc/absent", "does not exist"), ("nonsense/x", "no kind called"), ("pvc", "not KIND/NAME")]
    {
        assert!(run(&format!("explain {target}"), "", ADMIN).assert_code(2).stderr.contains(cause), "{target}");
    }
}

#[test]
fn missing_rights_name_the_verb_and_resource_and_are_never_a_pass() {
    let scene = scene();
    let shop = scene.namespace("narrow");
    scene.make(&objects::configmap("plain", &shop));
    scene.flux(&shop, &[objects::configmap("listed", &shop)]);
    let narrow = user_with(scene, json!([{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get", "list"]}]));
    for command in [format!("explain cm/plain -n {shop}"), format!("plan kustomization/{shop} -f -"), "scan".into()] {
        assert_line(&run(&command, "", &narrow).assert_code(3).stderr, &["could not list ", "forbidden by RBAC"]);
    }
    let denied = run(&format!("explain pvc/db -n {shop}"), "", &narrow).assert_code(3).stderr;
    assert_line(&denied, &["could not get persistentvolumeclaims db in", "forbidden by RBAC"]);
    run(&format!("explain cm/plain -n {shop}"), "", &user_with(scene, json!([super::read_everything()]))).assert_ok();
}
