//! A Namespace may go if it holds nothing of anyone's.

use harness::{GUARD, Object, objects, users::ADMIN, wait_until};
use serde_json::json;

use super::{Team, assert_says, exclusive, team};

#[test]
fn what_is_put_in_every_namespace_does_not_keep_one() {
    let team = team("injected");
    let home = &team.home;
    wait_until("the root CA", || team.get(&objects::configmap("kube-root-ca.crt", home)).is_some());
    team.make(&objects::configmap("istio-ca-root-cert", home));
    team.make(&objects::configmap("bundle", home).labelled("trust.cert-manager.io/bundle", "roots"));
    team.make(&objects::object("coordination.k8s.io/v1", "Lease", "leader", home));
    team.make(&objects::object("v1", "Event", "noise", home).with(json!({"involvedObject": {"namespace": home}})));
    team.approves(&objects::pvc("long-gone", home), json!({}));
    team.may_delete(&team.own_namespace());
}

#[test]
fn a_namespace_is_refused_with_what_it_holds_and_passes_once_emptied() {
    let team = team("full");
    let (claim, settings) = (team.bound_claim("db", "Retain"), team.make(&objects::configmap("settings", &team.home)));
    let message = team.is_refused(&team.own_namespace(), "NamespaceNotEmpty");
    assert_says(&message, &["holds PersistentVolumeClaim db (1Gi) and ConfigMap settings,", "approve ns/full-"]);

    team.may_delete(&claim);
    team.may_delete(&settings);
    team.may_delete(&team.own_namespace());
}

#[test]
fn a_large_namespace_is_counted_past_the_first_page() {
    let team = team("large");
    (0..60).for_each(|n| drop(team.make(&objects::secret(&format!("s{n:02}"), &team.home, "x"))));
    assert_says(&team.is_refused(&team.own_namespace(), "NamespaceNotEmpty"), &["Secret s05 and 54 more"]);
}

#[test]
fn one_object_behind_a_page_of_injected_ones_is_found() {
    let team = team("paged");
    for n in 0..55 {
        team.make(&objects::secret(&format!("a{n}"), &team.home, "x").labelled("trust.cert-manager.io/bundle", "b"));
    }
    team.dry_delete(&team.own_namespace(), &team.person).assert_ok();
    team.make(&objects::secret("z-last", &team.home, "x"));
    assert_says(&team.is_refused(&team.own_namespace(), "NamespaceNotEmpty"), &["holds Secret z-last,"]);
}

#[test]
fn an_instance_of_a_kind_installed_a_moment_ago_counts() {
    let team = team("fresh-kind");
    let namespace = team.own_namespace();
    team.dry_delete(&namespace, &team.person).assert_ok();
    team.make(&objects::crd("fresh.basics.example.com/v1", "Ledger"));
    team.make(&objects::object("fresh.basics.example.com/v1", "Ledger", "main", &team.home));
    assert_says(&team.is_refused(&namespace, "NamespaceNotEmpty"), &["Ledger main"]);
}

#[test]
fn contents_that_are_terminating_do_not_count() {
    let team = team("leaving");
    let slow = team.make(&objects::configmap("slow", &team.home).with_finalizer("example.com/slow"));
    team.is_refused(&team.own_namespace(), "NamespaceNotEmpty");
    team.may_delete(&slow);
    assert!(team.get(&slow).is_some());
    team.dry_delete(&team.own_namespace(), &team.person).assert_ok();
}

#[test]
fn a_claim_counts_although_its_parent_is_gone() {
    let team = team("orphan");
    let claim = team.bound_claim("db", "Delete");
    let parent = json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "db", "uid": "long-gone"});
    team.patch(&claim, json!({"metadata": {"ownerReferences": [parent]}}), ADMIN).assert_ok();
    // The garbage collector tries, and gets no pass.
    team.event(&claim, "DataLoss");
    team.survives(&claim);
    assert_says(&team.is_refused(&team.own_namespace(), "NamespaceNotEmpty"), &["PersistentVolumeClaim db"]);
}

#[test]
fn the_namespaces_of_kubernetes_a_deployer_and_the_guard_are_locked_even_for_an_admin() {
    let reserved =
        [("kube-node-lease", "Kubernetes needs it"), ("flux-system", "a deployer's"), (GUARD, "guard runs in it")];
    for (name, why) in reserved {
        let message = crate::shared().dry_delete(&objects::namespace(name), ADMIN).assert_refused("Locked");
        assert_says(&message, &[why, "--findings Locked"]);
    }
}

#[test]
fn a_disposable_namespace_goes_with_its_data_but_not_with_a_locked_object() {
    let team = team("preview");
    team.bound_claim("db", "Delete");
    let locked = team.make(&objects::configmap("keys", &team.home).labelled("prune-guard.dev/locked", "true"));
    let namespace = team.make(&team.own_namespace().labelled("prune-guard.dev/disposable", "true"));
    assert_says(&team.is_refused(&namespace, "Locked"), &["keys"]);
    team.patch(&locked, json!({"metadata": {"labels": null}}), ADMIN).assert_ok();
    team.may_delete(&namespace);
}

#[test]
fn a_broken_api_group_blocks_a_namespace_unless_it_stores_nothing() {
    let scene = exclusive();
    let team = Team::on(&scene, "blind");
    let broken = |group: &str| {
        let service = objects::object("apiregistration.k8s.io/v1", "APIService", &format!("v1beta1.{group}"), "");
        let service = scene.make(&service.with(json!({"spec": {
            "group": group, "version": "v1beta1", "groupPriorityMinimum": 100, "versionPriority": 100,
            "service": {"namespace": team.home, "name": "absent"},
        }})));
        wait_until("the group in discovery", || scene.read("/apis", ADMIN).body.to_string().contains(group));
        service
    };
    let namespace = team.own_namespace();
    let (metrics, storage) = (broken("metrics.k8s.io"), broken("storage.example.com"));
    scene.await_refusal(&namespace, "EvidenceUnavailable", &team.person);
    let message = team.is_refused(&namespace, "EvidenceUnavailable");
    assert!(message.contains("storage.example.com") && !message.contains("metrics.k8s.io"), "{message}");
    team.may_delete(&storage);
    scene.await_pass(&namespace, &team.person);
    team.may_delete(&metrics);
}
