//! A claim may go if it holds no data, or if the data outlives it and nothing uses it.

use harness::{GUARD, JSON, Object, objects, users::ADMIN, wait_until};
use serde_json::{Value, json};

use super::{Team, assert_says, exclusive, team};

#[test]
fn an_unbound_claim_passes_without_a_word() {
    let team = team("unbound");
    let claim = team.make(&objects::pvc("db", &team.home));
    assert_eq!(team.may_delete(&claim).warnings, [""; 0]);
    team.gone(&claim);
}

#[test]
fn a_claim_whose_volume_would_be_erased_is_refused_until_the_volume_is_retained() {
    let team = team("erased");
    let claim = team.bound_claim("db", "Delete");
    let volume = objects::volume_for(&claim, "Delete");
    assert_says(&team.is_refused(&claim, "DataLoss"), &[&claim.describe(), volume.name(), "(1Gi)", "erased"]);
    team.refused(&claim, "DataLoss", ADMIN);
    team.refused(&claim, "DataLoss", "system:serviceaccount:kube-system:cleaner");

    team.patch(&volume, json!({"spec": {"persistentVolumeReclaimPolicy": "Retain"}}), ADMIN).assert_ok();
    team.may_delete(&claim);
    team.gone(&claim);
    team.survives(&volume);
}

#[test]
fn a_retained_claim_is_in_use_until_its_pod_has_finished() {
    let team = team("mounted");
    let claim = team.bound_claim("db", "Retain");
    let pod = team.make(&objects::pod("import", &team.home).mounting(&claim));
    assert_says(&team.is_refused(&claim, "InUse"), &[&pod.describe()]);
    team.set_status(&pod, json!({"phase": "Succeeded"}), ADMIN);
    team.may_delete(&claim);
}

#[test]
fn a_deployment_uses_its_claim_even_at_zero_replicas() {
    let team = team("scaled-down");
    let claim = team.bound_claim("uploads", "Retain");
    let web =
        team.make(&objects::deployment("web", &team.home).mounting(&claim).with(json!({"spec": {"replicas": 0}})));
    team.await_refusal(&claim, "InUse", &team.person);
    assert_says(&team.is_refused(&claim, "InUse"), &[&web.describe()]);
    team.may_delete(&web);
    team.await_pass(&claim, &team.person);
}

#[test]
fn a_statefulset_uses_the_claims_of_its_replicas_and_no_others() {
    let team = team("stateful");
    let (own, spare) = (team.bound_claim("data-db-0", "Retain"), team.bound_claim("data-db-backup", "Retain"));
    let set = team.make(&objects::statefulset("db", &team.home, 1));
    team.await_refusal(&own, "InUse", &team.person);
    team.is_refused(&own, "InUse");
    team.may_delete(&spare);
    team.may_delete(&set);
    team.await_pass(&own, &team.person);
}

#[test]
fn a_claim_that_is_both_unsaved_and_used_gets_both_findings() {
    let team = team("both");
    let claim = team.bound_claim("db", "Delete");
    team.make(&objects::pod("db", &team.home).mounting(&claim));
    assert_says(&team.is_refused(&claim, "DataLoss"), &["[InUse]"]);
}

#[test]
fn a_pods_own_claim_is_collected_with_it() {
    let team = team("ephemeral");
    let template = json!({"volumeClaimTemplate": {"spec": objects::pvc("", "")["spec"]}});
    let pod = team.make(&objects::pod("job", &team.home).with_volumes(json!([{"name": "tmp", "ephemeral": template}])));
    let claim = objects::pvc("job-tmp", &team.home);
    wait_until("the Pod's claim", || team.get(&claim).is_some());
    team.bind(&claim, "Delete");
    team.may_delete(&pod);
    team.gone(&claim);
}

#[test]
fn only_a_ready_recent_retained_snapshot_of_this_claim_saves_its_data() {
    const API: &str = "snapshot.storage.k8s.io/v1";
    let team = team("snapshots");
    team.make(&objects::crd(API, "VolumeSnapshot"));
    team.make(&objects::crd(API, "VolumeSnapshotContent").with(json!({"spec": {"scope": "Cluster"}})));
    let claim = team.bound_claim("db", "Delete");
    let take = |deletion_policy: &str, patch: Value| {
        let name = team.unique("snapshot");
        let content = objects::object(API, "VolumeSnapshotContent", &name, "");
        team.make(&content.with(json!({"spec": {"deletionPolicy": deletion_policy}})));
        let good = objects::object(API, "VolumeSnapshot", &name, &team.home).with(json!({
            "spec": {"source": {"persistentVolumeClaimName": "db"}},
            "status": {"readyToUse": true, "creationTime": objects::timestamp(0), "boundVolumeSnapshotContentName": name},
        }));
        team.make(&good.with(patch));
    };
    let useless = [
        ("Delete", json!({})),
        ("Retain", json!({"status": {"readyToUse": false}})),
        ("Retain", json!({"status": {"creationTime": objects::timestamp(-25 * 3600)}})),
        ("Retain", json!({"status": {"boundVolumeSnapshotContentName": "absent"}})),
        ("Retain", json!({"spec": {"source": {"persistentVolumeClaimName": "other"}}})),
    ];
    for (deletion_policy, patch) in useless {
        take(deletion_policy, patch);
        team.is_refused(&claim, "DataLoss");
    }
    take("Retain", json!({}));
    team.await_pass(&claim, &team.person);
    team.may_delete(&claim);
}

#[test]
fn a_collection_delete_stops_at_the_first_claim_with_data() {
    let team = team("collection");
    let (empty, full) = (team.make(&objects::pvc("a-empty", &team.home)), team.bound_claim("b-full", "Delete"));
    let path = team.collection("v1", "PersistentVolumeClaim", &team.home);
    let message = team.request("DELETE", &path, JSON, &Value::Null, &team.person).assert_refused("DataLoss");
    assert_says(&message, &["approve pvc/b-full"]);
    team.survives(&full);
    team.gone(&empty);

    team.approves(&full, json!({}));
    team.request("DELETE", &path, JSON, &Value::Null, &team.person).assert_ok();
    team.gone(&full);
}

#[test]
fn a_read_that_fails_is_a_refusal_that_names_it() {
    let scene = exclusive();
    let team = Team::on(&scene, "unreadable");
    let claim = team.bound_claim("db", "Retain");
    let role = scene.get(&objects::object("rbac.authorization.k8s.io/v1", "ClusterRole", GUARD, "")).unwrap();
    let blind = role.to_string().replace(r#""persistentvolumes""#, r#""nothing""#).replace(r#""*""#, r#""nothing""#);
    // As Helm, so that a later upgrade meets no conflict.
    let apply = |role: &Value| scene.try_apply(role, ADMIN, "helm", true).assert_ok();
    apply(&blind.parse().unwrap());
    scene.await_refusal(&claim, "EvidenceUnavailable", &team.person);
    let reply = scene.delete(&claim, &team.person);
    apply(&role);

    assert_says(&reply.assert_refused("EvidenceUnavailable").to_lowercase(), &["could not", "persistentvolume"]);
    scene.survives(&claim);
    scene.await_pass(&claim, &team.person);
}
