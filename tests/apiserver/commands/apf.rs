use harness::{Object, objects, users::ADMIN};
use serde_json::{Value, json};

use super::{assert_line, file, run, scene, user_with};

const API: &str = "flowcontrol.apiserver.k8s.io/v1";

fn schema(name: &str, level: &str, precedence: u32) -> Value {
    objects::object(API, "FlowSchema", name, "").with(json!({"spec": {
        "matchingPrecedence": precedence, "priorityLevelConfiguration": {"name": level},
        "rules": [{"subjects": [{"kind": "User", "user": {"name": "nobody"}}], "nonResourceRules": [{"verbs": ["*"], "nonResourceURLs": ["*"]}]}],
    }}))
}

#[test]
fn schemas_come_in_evaluation_order_with_ties_and_dangling_ones_marked() {
    scene().make(&schema("tie-b", "absent", 7777));
    scene().make(&schema("tie-a", "catch-all", 7777));
    let text = run("apf schemas -o tsv", "", ADMIN).assert_ok().stdout;
    let place = |name: &str| text.lines().position(|line| line.split('\t').take(2).any(|cell| cell == name)).unwrap();
    assert!(
        ["exempt", "probes", "tie-a", "tie-b", "service-accounts", "global-default"].map(place).is_sorted(),
        "{text}"
    );
    assert!(text.lines().nth(place("tie-a")).unwrap().ends_with("\ttie"), "{text}");
    assert_line(&text, &["tie-b", "dangling"]);
}

#[test]
fn levels_show_seats_from_the_metrics_and_a_dash_without_them() {
    let level = |user: &str| {
        let levels = run("apf levels -o json", "", user).assert_ok().json();
        levels["items"].as_array().unwrap().iter().find(|level| level["name"] == "catch-all").unwrap().clone()
    };
    let full = level(ADMIN);
    assert_eq!((full.text("/type"), full.text("/response"), &full["shares"]), ("Limited", "Reject", &json!(5)));
    assert!(full["seats"].as_f64().unwrap() > 0.0, "{full}");
    let rights = json!([{"apiGroups": ["flowcontrol.apiserver.k8s.io"], "resources": ["*"], "verbs": ["list"]}]);
    assert_eq!(level(&user_with(scene(), rights))["seats"], Value::Null);
}

#[test]
fn isolate_moves_one_account_and_undo_moves_it_back() {
    let scene = scene();
    let home = scene.namespace("runaway");
    scene.make(&objects::object("v1", "ServiceAccount", "bot", &home));
    let classify = |name| {
        run(&format!("apf classify sa/{name} -n {home} -o json"), "", ADMIN).assert_ok().json()["items"][0].take()
    };
    let isolate = |flags| run(&format!("apf isolate sa/bot -n {home} {flags}"), "", ADMIN).assert_ok();
    let name = format!("isolate-{home}.bot");
    let level = objects::object(API, "PriorityLevelConfiguration", &name, "");
    assert_eq!((classify("bot").text("/schema"), &classify("bot")["response"]), ("service-accounts", &json!(403)));
    isolate("--dry-run -o yaml");
    assert_eq!(scene.get(&level), None);

    assert_line(&isolate("").stdout, &["OK", "/bot", "service-accounts", &name]);
    assert_eq!((classify("bot").text("/level"), classify("default").text("/level")), (name.as_str(), "workload-low"));
    let limits = json!({
        "nominalConcurrencyShares": 5, "lendablePercent": 50, "borrowingLimitPercent": 20,
        "limitResponse": {"type": "Queue", "queuing": {"queues": 16, "handSize": 4, "queueLengthLimit": 50}},
    });
    assert_eq!(scene.get(&level).unwrap()["spec"]["limited"], limits);

    isolate("--undo");
    assert_eq!((classify("bot").text("/schema"), scene.get(&level)), ("service-accounts", None));
}

#[test]
fn exempt_fails_on_a_schema_outside_the_allow_list() {
    run("apf exempt", "", ADMIN).assert_ok();
    scene().make(&schema("sneaky", "exempt", 5000));
    let text = run("apf exempt", "", ADMIN).assert_code(1).stdout;
    assert_line(&text, &["VIOLATION", "sneaky"]);
    assert_line(&text, &["OK", "probes"]);
    run(&format!("apf exempt --allow {}", file("exempt\r\nprobes\r\nsne*\r\n")), "", ADMIN).assert_ok();
}

#[test]
fn missing_rights_are_named() {
    let user = user_with(scene(), json!([{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]));
    assert_line(&run("apf schemas", "", &user).assert_code(3).stderr, &["list flowschemas"]);
    assert_line(&run("apf classify sa/default", "", &user).assert_code(3).stderr, &["impersonate serviceaccounts"]);
}
