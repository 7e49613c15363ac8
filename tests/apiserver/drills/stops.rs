//! Standby, the wrong cluster, and a finalizer that is stuck.

use harness::objects::{self, crd, object};
use harness::users::{ADMIN, DEV_A};
use harness::{Fault, JSON_PATCH, Object, wait_for, wait_until};
use serde_json::{Value, json};

use super::stage::{Drill, assert_mentions, ca_secret, controller};

fn marker() -> Value {
    objects::configmap("etcd-sync", "kube-public")
}

fn await_role(drill: &Drill, standby: bool) {
    wait_until("the gauge", || drill.guard.metric("prune_guard_standby", &[]) == Some(f64::from(standby)));
}

#[test]
fn controllers_stand_still_on_a_standby_and_for_the_grace_period_after() {
    let drill = Drill::start(json!({"standby": {"grace": "4s"}}));
    let home = drill.namespace("standby");
    let [settings, global, by_hand] =
        ["settings", "global", "by-hand"].map(|name| drill.make(&objects::configmap(name, &home)));
    let (caller, web) = (controller(&home), objects::deployment("web", &home).with(json!({"spec": {"replicas": 0}})));
    drill.make_as(&web, DEV_A, "first");
    drill.dry_delete(&settings, &caller).assert_ok();
    await_role(&drill, false);

    drill.make(&marker());
    await_role(&drill, true);
    assert_mentions(&drill.refused(&settings, "ClusterStandby", &caller), "kube-public/etcd-sync");
    let scaled = web.with(json!({"spec": {"replicas": 1}}));
    drill.try_apply(&scaled, &caller, "second", true).assert_refused("ClusterStandby");
    drill.passes(&global, &caller);
    drill.passes(&by_hand, DEV_A);
    drill.approve_delete(&settings, json!({}));
    drill.refused(&settings, "ClusterStandby", &caller);

    let is_skip =
        |record: &Value| record["action"] == "publish an Event" && record.text("/object").contains("settings");
    let skipped = wait_for("a skipped write", || drill.guard.log_records().into_iter().find(is_skip));
    assert_mentions(skipped.text("/marker"), "kube-public/etcd-sync");
    assert_eq!(skipped["retry_seconds"], 1);
    assert_eq!(drill.events(&settings, "ClusterStandby"), [] as [Value; 0]);

    drill.passes(&marker(), DEV_A);
    drill.refused(&settings, "ClusterStandby", &caller);
    await_role(&drill, false);
    drill.passes(&settings, &caller);
}

#[test]
fn the_guard_starts_and_answers_on_a_standby() {
    let drill = Drill::without_guard(json!({}));
    let home = drill.namespace("cold");
    drill.make(&marker());
    drill.discard(&ca_secret());
    let wipe = json!([{"op": "add", "path": "/webhooks/0/rules", "value": []}]);
    drill.request("PATCH", &drill.path(&drill.registration()), JSON_PATCH, &wipe, ADMIN).assert_ok();
    drill.bring_up(&[&drill.guard]);
    let edge = drill.load_balancer(&home);
    drill.refused(&edge, "ClusterStandby", &controller(&home));
    drill.refused(&edge, "AddressLoss", DEV_A);
    drill.discard(&marker());
}

#[test]
fn the_policy_names_the_marker_and_a_failed_read_of_it_is_not_an_active_cluster() {
    let own = objects::configmap("passive", "default");
    let standby = json!({"marker": {"namespace": "default", "name": "passive"}, "grace": "1s", "except": ["sync-*"]});
    let drill = Drill::start(json!({"standby": standby}));
    let home = drill.namespace("marker");
    let [settings, state] = ["settings", "sync-state"].map(|name| drill.make(&objects::configmap(name, &home)));
    let (caller, claim) = (controller(&home), drill.make(&objects::pvc("unbound", &home)));
    drill.make(&marker());
    drill.dry_delete(&claim, &caller).assert_ok();
    drill.discard(&marker());

    let fault = drill.proxy().inject(Fault::Status(500), |call| call.reads("/configmaps/passive"));
    assert_mentions(&drill.refused(&claim, "EvidenceUnavailable", &caller), "passive");
    drill.await_refusal(&settings, "EvidenceUnavailable", &caller);
    drill.dry_delete(&claim, DEV_A).assert_ok();
    drill.make(&own);
    drill.await_refusal(&settings, "ClusterStandby", &caller);
    drop(fault);
    drill.passes(&state, &caller);
    drill.discard(&own);
    drill.await_pass(&settings, &caller);
}

#[test]
fn a_policy_or_an_approval_for_another_cluster_allows_nothing() {
    const ELSEWHERE: &str = "00000000-0000-0000-0000-000000000000";
    let drill = Drill::start(json!({"cluster": ELSEWHERE}));
    let (home, system) = (drill.namespace("mismatch"), drill.get(&objects::namespace("kube-system")).unwrap());
    let (settings, edge) = (drill.make(&objects::configmap("settings", &home)), drill.load_balancer(&home));
    let message = drill.refused(&settings, "ClusterMismatch", DEV_A);
    assert_mentions(&message, ELSEWHERE);
    assert_mentions(&message, system.uid());

    drill.set_policy(json!({"cluster": system.uid()}));
    drill.passes(&settings, DEV_A);
    drill.approve_delete(&edge, json!({"cluster": ELSEWHERE}));
    drill.refused(&edge, "ClusterMismatch", DEV_A);
    drill.approve_delete(&edge, json!({"cluster": system.uid()}));
    drill.passes(&edge, DEV_A);
}

#[test]
fn an_asset_is_kept_while_another_has_long_waited_for_the_same_finalizer() {
    let drill = Drill::without_guard(json!({}));
    let home = drill.namespace("stuck");
    drill.make(&crd("s3.drill.upbound.io/v1", "Bucket"));
    let [waiting, next] = ["waiting", "next"].map(|name| {
        let bucket = object("s3.drill.upbound.io/v1", "Bucket", name, &home);
        let bucket = bucket.with_finalizer("finalizer.managedresource.crossplane.io");
        drill.make(&bucket.with(json!({"spec": {"deletionPolicy": "Orphan"}})))
    });
    drill.bring_up(&[&drill.guard]);
    drill.passes(&waiting, DEV_A);
    drill.proxy().skew_clock(12 * 60);
    // The first review's reads bring the guard the time.
    (0..2).for_each(|_| drop(drill.dry_delete(&next, DEV_A).assert_ok()));

    drill.proxy().skew_clock(16 * 60);
    drill.await_refusal(&next, "FinalizerStuck", DEV_A);
    assert_mentions(&drill.refused(&next, "FinalizerStuck", DEV_A), "waiting has waited for 1");
    drill.patch(&waiting, json!({"metadata": {"finalizers": null}}), &controller(&home)).assert_ok();
    drill.await_pass(&next, DEV_A);
}
