//! The HelmCharts of k3s and RKE2. A Job runs Helm for each, so its marks, inventory and plans are the release's.

use serde_json::Value;

use super::{Behaviour, Deployer, MarkKeys, Path, PlanSource, Records, helm::Helm, kubectl};
use crate::model::{Catalog, Mark, Object, ObjectId, Owner, Policy, Tool, account, json::Fields, kinds, shell};

const UNMANAGED: &str = "helmcharts.helm.cattle.io/unmanaged";
const FINALIZER: &str = "wrangler.cattle.io/on-helm-chart-remove";

pub struct HelmChart;

impl Deployer for HelmChart {
    fn tool(&self) -> Tool {
        Tool::HelmChart
    }

    fn records(&self) -> &'static [Records] {
        &[Records(kinds::K3S_HELM_CHART, "")]
    }

    fn annotations(&self) -> &'static [&'static str] {
        &[UNMANAGED]
    }

    fn read(&self, record: &Object, json: &Value, _: &Catalog) -> Option<Owner> {
        let (home, name) = (record.id.namespace(), record.id.name());
        let target = Some(json.text("spec.targetNamespace")).filter(|it| !it.is_empty()).unwrap_or(home);
        let has_chart = ["spec.chart", "spec.chartContent"].iter().any(|field| !json.text(field).is_empty());
        let managed = has_chart && record.annotations.get(UNMANAGED).is_none();
        Some(Owner {
            release: ObjectId::checked(kinds::HELM_RECORD, target, name).ok().filter(|_| managed),
            acts_as: Some(account(home, &format!("helm-{name}"))),
            cascades: managed && record.finalizers.iter().any(|it| it == FINALIZER),
            ..Owner::new(self.tool(), record, record.id.path())
        })
    }

    fn mark_keys(&self) -> MarkKeys {
        MarkKeys { labels: &[], annotations: &[] }
    }

    fn mark(&self, _: &Object, _: &Policy) -> Option<Mark> {
        None
    }

    fn spares(&self, object: &Object, path: Path) -> bool {
        Helm.spares(object, path)
    }

    fn next_step(&self, _: &Owner) -> String {
        "Once the hold is released, its Job goes on at its next retry.".into()
    }

    fn suspend_command(&self, owner: &Owner) -> Option<String> {
        Some(kubectl("annotate", "helmcharts", owner, &[&format!("{UNMANAGED}=true")]))
    }
}

impl Behaviour for HelmChart {
    fn name(&self) -> &'static str {
        "the HelmChart controller"
    }

    fn usual_account(&self, owner: &Owner) -> Option<String> {
        owner.acts_as.clone()
    }

    fn deploys_through(&self) -> Option<Tool> {
        Some(Tool::Helm)
    }

    fn plan_source(&self) -> PlanSource {
        PlanSource::Delegated
    }

    fn reinstalls_after_failure(&self) -> bool {
        true
    }

    fn back_out_of_uninstall(&self, owner: &Owner) -> String {
        let release = owner.unit();
        let rollback = shell::line(["helm", "rollback", release.name(), "-n", release.namespace()]);
        format!("To keep the release, revert or approve the change and run `{rollback}`; its Job then upgrades again.")
    }

    fn keep_members_command(&self, _: &Object, owner: &Owner) -> Option<String> {
        self.suspend_command(owner)
    }
}
