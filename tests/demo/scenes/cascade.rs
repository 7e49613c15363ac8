//! A delete that is harmless in itself, and takes data along.

use harness::{Object, objects, users::DEV_A, wait_until};
use serde_json::json;

use crate::stage::Stage;

pub fn play(stage: &Stage) {
    stage.make(&objects::namespace("search"));
    let retention = json!({"spec": {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Delete"}}});
    let set = stage.make(&objects::statefulset("index", "search", 2).with(retention));
    let claims = ["data-index-0", "data-index-1"].map(|name| objects::pvc(name, "search"));
    for claim in &claims {
        wait_until("the StatefulSet to own its claim", || {
            stage.get(claim).is_some_and(|claim| claim.text("/metadata/ownerReferences/0/uid") == set.uid())
        });
        stage.bind(claim, "Delete");
    }
    stage.await_refusal(&set, "CascadeUnsafe", DEV_A);

    stage.say("This StatefulSet has `whenDeleted: Delete`, so the garbage collector would erase its volumes after it.");
    stage.is_refused("kubectl delete statefulset index -n search", "CascadeUnsafe");
    claims.iter().chain([&set]).for_each(|object| stage.survives(object));
}
