//! The main job: deletes by hand, judged by what they would lose.

use harness::{Object, objects, users::DEV_A};
use serde_json::{Value, json};

use crate::stage::Stage;

fn claim() -> Value {
    objects::pvc("orders-db", "shop").with(json!({"spec": {"resources": {"requests": {"storage": "200Gi"}}}}))
}

/// Each with the command that would delete it, and the reason why not.
fn precious() -> [(Value, &'static str, &'static str); 4] {
    [
        (claim(), "kubectl delete pvc orders-db -n shop", "DataLoss"),
        (objects::load_balancer("storefront", "shop"), "kubectl delete service storefront -n shop", "AddressLoss"),
        (objects::crd("example.com/v1", "Coupon"), "kubectl delete crd coupons.example.com", "HasInstances"),
        (objects::namespace("shop"), "kubectl delete namespace shop", "NamespaceNotEmpty"),
    ]
}

pub fn harmless(stage: &Stage) {
    stage.make(&objects::namespace("shop"));
    let unbound = stage.make(&objects::pvc("typo", "shop"));
    stage.say("Nothing here is labelled or marked. This claim was never bound to a volume, so it holds no data.");
    stage.succeeds("kubectl delete pvc typo -n shop");
    stage.gone(&unbound);
}

pub fn harmful(stage: &Stage) {
    let [claim, balancer, definition, _] = precious().map(|(object, ..)| object);
    stage.bind(&claim, "Delete");
    stage.address(&balancer);
    stage.make(&definition);
    for name in ["spring-sale", "welcome"] {
        stage.make(&objects::object("example.com/v1", "Coupon", name, "shop"));
    }
    stage.say("The shop has a database, a public address and some custom resources. We are cluster-admin.");
    for (object, command, code) in precious() {
        stage.is_refused(command, code);
        stage.survives(&object);
    }
}

pub fn events(stage: &Stage) {
    for (object, _, code) in precious() {
        stage.event(&object, code);
    }
    stage.prints(
        "kubectl get events -A --field-selector source=prune-guard \
         -o custom-columns=TYPE:type,REASON:reason,KIND:involvedObject.kind,NAME:involvedObject.name",
        0,
        &precious().map(|(.., code)| code),
    );
}

pub fn approved(stage: &Stage) {
    stage.say("The database really has moved, so we paste the command from its refusal.");
    let refusal = stage.dry_delete(&claim(), DEV_A).assert_refused("DataLoss");
    stage.paste(&refusal, "moved to the managed database");
    stage.succeeds("kubectl delete pvc orders-db -n shop");
    stage.gone(&claim());
    stage.event(&claim(), "Approved");
    stage.prints(
        "kubectl get events -n shop --field-selector reason=Approved -o custom-columns=MESSAGE:message --no-headers",
        0,
        &["moved to the managed database"],
    );
}
