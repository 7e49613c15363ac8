//! Helm installs, upgrades and removes the guard, whether it is up or down.

use harness::objects;
use harness::users::{ADMIN, DEV_A};
use harness::{GUARD, Object, Program, wait_for, wait_until};
use serde_json::json;

use super::stage::Drill;

fn each_step_finishes(helm: Program) {
    let mut drill = Drill::start(json!({}));
    drill.will_change_the_release();
    let values = |replicas: u32| json!({"replicas": replicas, "policy": {"blastRadius": {"maxObjects": 1}}});
    let uninstall = || {
        drill.run(helm, &["uninstall", GUARD, "-n", GUARD], "", ADMIN).assert_ok();
        assert_eq!(drill.get(&objects::webhook_configuration("Validating", GUARD)), None);
        drill.guard.kill();
    };
    uninstall();
    drill.install(helm, values(1)).assert_ok();
    drill.bring_up(&[&drill.guard]);

    let home = drill.namespace("lifecycle");
    let (caller, edge) = (drill.unique("sweeper"), drill.load_balancer(&home));
    let [first, second] = ["first", "second"].map(|name| drill.make(&objects::configmap(name, &home)));
    drill.passes(&first, &caller);
    drill.refused(&second, "BlastRadius", &caller);
    let hold = wait_for("the hold", || drill.holds().into_iter().find(|hold| hold.to_string().contains(&caller)));
    let approval = drill.approve_delete(&edge, json!({}));

    for (replicas, up) in [(2, true), (3, false)] {
        if !up {
            drill.guard.kill();
        }
        drill.install(helm, values(replicas)).assert_ok();
        let entry = &drill.registration()["webhooks"][0];
        assert!(entry["rules"].is_array() && !entry.text("/clientConfig/caBundle").is_empty());
        assert!(!up || drill.guard.metric("prune_guard_rules_restored_total", &[]).unwrap_or_default() == 0.0);
    }
    drill.bring_up(&[&drill.guard]);
    drill.refused(&second, "PruneHeld", &caller);
    for kept in [&hold, &approval] {
        assert_eq!(drill.get(kept).unwrap().uid(), kept.uid());
    }

    drill.guard.kill();
    uninstall();
    // The next drill's release is Helm 4's.
    drill.install(Program::Helm4, json!({})).assert_ok();
    drill.bring_up(&[&drill.guard]);
    wait_until("the approval to count after a reinstall", || drill.delete(&edge, DEV_A).is_ok());
}

#[test]
fn helm_3_installs_upgrades_uninstalls_and_reinstalls() {
    each_step_finishes(Program::Helm3);
}

#[test]
fn helm_4_installs_upgrades_uninstalls_and_reinstalls() {
    each_step_finishes(Program::Helm4);
}
