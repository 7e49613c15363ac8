//! A wrong value makes a chart render far less than it did.

use harness::{Object, wait_until};

use crate::stage::Stage;

const TEMPLATE: &str = "\
{{- range until (int .Values.tenants) }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: tenant-{{ . }}
{{- end }}
";
const UPGRADE: &str = "helm upgrade tenants ./tenants -n tenants --set tenants=1";

pub fn play(stage: &Stage) {
    let tenants =
        || stage.list("v1", "ConfigMap", "tenants").iter().filter(|o| o.name().starts_with("tenant-")).count();
    stage.write("tenants/Chart.yaml", "{apiVersion: v2, name: tenants, version: 1.0.0}");
    stage.write("tenants/templates/all.yaml", TEMPLATE);
    stage.prepare("helm install tenants ./tenants -n tenants --create-namespace --set tenants=10");

    stage.say("A release has 10 tenants, and someone types 1. No single delete would look alarming.");
    let refusal = stage.is_refused(UPGRADE, "BlastRadius");
    assert_eq!(tenants(), 10);
    stage.say("All 10 are still there. The prune waits for a person, however often it is retried.");
    wait_until("the hold", || stage.holds().iter().any(|hold| refusal.contains(hold.name())));
    stage.prints("prune-guard holds", 0, &["BlastRadius"]);

    stage.say("Suppose that it was meant. Releasing the hold lets exactly these objects go.");
    stage.paste(&refusal, "nine tenants have moved");
    stage.prints(UPGRADE, 0, &["has been upgraded"]);
    assert_eq!(tenants(), 1);
}
