//! Metrics, alerts and the dashboard, against a real Prometheus.

mod alerts;
mod dashboard;
mod gauges;

use harness::{Program, chart};
use serde_json::Value;

/// The object of this kind that the chart renders with all monitoring on.
fn rendered(kind: &str, name: &str) -> Value {
    let switches =
        ["serviceMonitor", "alerts", "dashboard"].map(|part| format!("--set=monitoring.{part}.enabled=true"));
    let output = std::process::Command::new(Program::Helm4.path())
        .env_clear()
        .args(["template", "prune-guard", &chart(), "--set=monitoring.alerts.runbookUrl=https://wiki.invalid/guard"])
        .args(switches)
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let documents: Vec<Value> = serde_saphyr::from_slice_multiple(&output.stdout).unwrap();
    documents.into_iter().find(|document| document["kind"] == kind && document["metadata"]["name"] == name).expect(kind)
}

#[test]
fn the_service_monitor_selects_the_admin_port_of_the_service() {
    let (monitor, service) = (rendered("ServiceMonitor", "prune-guard"), rendered("Service", "prune-guard"));
    for (label, value) in monitor["spec"]["selector"]["matchLabels"].as_object().unwrap() {
        assert_eq!(service["metadata"]["labels"][label], *value);
    }
    let port = &monitor["spec"]["endpoints"][0]["port"];
    assert!(
        service["spec"]["ports"]
            .as_array()
            .unwrap()
            .iter()
            .any(|own| own["name"] == *port && own["targetPort"] == "admin")
    );
}
