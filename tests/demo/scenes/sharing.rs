//! One Helm release drops an object that another depends on.

use harness::{Object, Program, objects, users::DEV_B};

use crate::stage::Stage;

const TEMPLATE: &str = "\
{apiVersion: v1, kind: ServiceAccount, metadata: {name: platform}}
{{- if .Values.trustBundle }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: trust-bundle}}
{{- end }}
";

pub fn play(stage: &Stage) {
    stage.write("platform/Chart.yaml", "{apiVersion: v2, name: platform, version: 1.0.0}");
    stage.write("platform/templates/all.yaml", &format!("# The platform team's objects.\n{TEMPLATE}"));
    stage.prepare("helm install platform ./platform -n payments --create-namespace --set trustBundle=true");
    let bundle = objects::configmap("trust-bundle", "payments");
    let billing = objects::deployment("billing", "payments").mounting(&bundle);
    stage.helm_release(Program::Helm4, "billing", "payments", &[billing], DEV_B).assert_ok();
    stage.await_refusal(&bundle, "SharedResource", "the platform team");

    stage.say("The platform team's chart no longer needs its ConfigMap. Another team's release mounts it.");
    stage.is_refused("helm upgrade platform ./platform -n payments --set trustBundle=false", "SharedResource");
    stage.survives(&bundle);
}
