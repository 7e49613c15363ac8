//! The result of a scan, for a terminal and for a spreadsheet.

use serde::Serialize;

use super::table::{harmless, table};
use crate::{
    model::{ObjectId, Reason},
    rules::{
        inspect::scan::{Class, Issue, bytes},
        preview::plan::{Fate, Preview},
        words::{count, some},
    },
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Scan {
    pub taken: jiff::Timestamp,
    pub objects: usize,
    /// Whether the guard's webhook is registered. `None` if that could not be read.
    pub guarded: Option<bool>,
    pub findings: Vec<Issue>,
    pub empty_renders: Vec<Exposure>,
    /// The reads that failed.
    pub unread: Vec<String>,
}

/// What an owner would prune if its source rendered nothing.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Exposure {
    pub owner: ObjectId,
    pub objects: usize,
    pub volume_bytes: u64,
    pub load_balancers: usize,
    /// Those that the guard would refuse even one by one.
    pub at_stake: Vec<ObjectId>,
    /// Why the guard would refuse the plan.
    pub reason: Option<Reason>,
}

impl Exposure {
    pub fn of(preview: &Preview) -> Self {
        let deleted = || preview.candidates.iter().filter(|candidate| candidate.action == Fate::Delete);
        let details = |kind| deleted().filter(move |it| it.object.is(kind)).filter_map(|it| it.detail.as_deref());
        Self {
            owner: preview.owner.clone(),
            objects: deleted().map(|candidate| 1 + candidate.cascade.len()).sum(),
            volume_bytes: details(crate::model::kinds::CLAIM).map(bytes).sum(),
            load_balancers: details(crate::model::kinds::SERVICE).count(),
            at_stake: deleted().filter(|it| !it.refusals.is_empty()).map(|it| it.object.clone()).collect(),
            reason: preview.reason,
        }
    }
}

/// A class's heading, and what to do about it.
fn words(class: Class) -> (&'static str, &'static str) {
    match class {
        Class::Orphan => ("Orphans", "Marked, but in no inventory. Put each back in its source, or delete it."),
        Class::ReleasedVolume => ("Released volumes", "Their disks are still paid for."),
        Class::ClaimedTwice => ("Claimed twice", "Either owner's prune deletes it. Keep it in one source."),
        Class::StuckFinalizer => ("Stuck finalizers", "Repair the controller before you remove its finalizer."),
        Class::InvalidParent => ("Invalid parents", "Correct or remove the ownerReference."),
        Class::ContestedReplicas => {
            ("Contested replicas", "Each sync undoes the scaling. Take replicas out of the source.")
        }
        Class::OverdueTakeover => ("Overdue takeovers", "Hand the fields back, or make the change in the source."),
        Class::Unprotected => ("Unprotected", "The policy lets anyone delete these."),
    }
}

impl Scan {
    pub fn problems(&self) -> usize {
        self.findings.iter().filter(|issue| issue.finding != Class::Unprotected).count()
    }

    pub fn text(&self) -> String {
        let mut text: String = self.findings.chunk_by(|a, b| a.finding == b.finding).map(section).collect();
        if !self.empty_renders.is_empty() {
            let row = |it: &Exposure| {
                let guard = it.reason.map_or("allowed".into(), |reason| format!("refused: {reason}"));
                let at_stake = if it.at_stake.is_empty() { "-".into() } else { some(&it.at_stake, 2, 0) };
                let balancers = it.load_balancers.to_string();
                vec![it.owner.to_string(), it.objects.to_string(), size(it.volume_bytes), balancers, guard, at_stake]
            };
            let header = ["OWNER", "OBJECTS", "VOLUMES", "LOAD-BALANCERS", "VERDICT", "AT-STAKE"];
            text += &format!(
                "What an empty render would prune today:\n{}\n",
                table(&header, self.empty_renders.iter().map(row))
            );
        }
        let found = if self.problems() == 0 { "no findings".into() } else { count(self.problems(), "finding") };
        text += &format!("Scanned {}: {found}.\n", count(self.objects, "object"));
        if self.guarded == Some(false) {
            text += "The guard is not installed, so nothing is refused yet.\n";
        }
        if !self.unread.is_empty() {
            text += &format!("The scan is incomplete: {} failed.\n", count(self.unread.len(), "read"));
        }
        text
    }

    /// One row for each finding.
    pub fn csv(&self) -> Result<String, csv::Error> {
        let mut writer = csv::Writer::from_writer(Vec::new());
        writer.write_record([
            "finding",
            "group",
            "kind",
            "namespace",
            "name",
            "uid",
            "created",
            "size",
            "bytes",
            "volume",
            "address",
            "owner",
            "detail",
        ])?;
        for issue in &self.findings {
            let (id, size) = (&issue.object, issue.size.as_deref());
            let [volume, address] = [&issue.volume, &issue.address].map(|text| text.as_deref().unwrap_or_default());
            writer.write_record([
                format!("{:?}", issue.finding),
                as_text(id.kind().group),
                as_text(id.kind().name),
                as_text(id.namespace()),
                as_text(id.name()),
                as_text(&issue.uid),
                issue.created.to_string(),
                as_text(size.unwrap_or_default()),
                size.map(|size| bytes(size).to_string()).unwrap_or_default(),
                as_text(volume),
                as_text(address),
                as_text(&issue.owner.as_ref().map(ToString::to_string).unwrap_or_default()),
                as_text(&issue.detail),
            ])?;
        }
        writer.flush()?;
        Ok(String::from_utf8_lossy(writer.get_ref()).into_owned())
    }
}

fn section(issues: &[Issue]) -> String {
    let Some((title, advice)) = issues.first().map(|issue| words(issue.finding)) else { return String::new() };
    let cost = |issue: &Issue| issue.size.clone().or(issue.address.clone());
    let costly = issues.iter().any(|issue| cost(issue).is_some());
    let row = |issue: &Issue| {
        let cost = costly.then(|| cost(issue).unwrap_or("-".into()));
        [issue.object.to_string()].into_iter().chain(cost).chain([issue.detail.clone()]).collect()
    };
    let header: &[&str] = if costly { &["OBJECT", "SIZE-OR-ADDRESS", "DETAIL"] } else { &["OBJECT", "DETAIL"] };
    format!("{title} ({}). {advice}\n{}\n", issues.len(), table(header, issues.iter().map(row)))
}

fn size(bytes: u64) -> String {
    let units = [("Ti", 1_u64 << 40), ("Gi", 1 << 30), ("Mi", 1 << 20), ("Ki", 1 << 10), ("", 1)];
    let shown = |(unit, scale): (&str, u64)| format!("{}{unit}", (bytes as f64 / scale as f64 * 10.0).round() / 10.0);
    units.into_iter().find(|(_, scale)| bytes >= *scale).map_or("-".into(), shown)
}

/// A spreadsheet would run a cell that starts like a formula, and would make a number of a name such as `007` or
/// `1e5`. Where semicolons separate, one inside a cell starts another.
fn as_text(cell: &str) -> String {
    let formula = |part: &str| part.trim_start_matches([' ', '"']).starts_with(['=', '+', '-', '@']);
    let defused = |part: &str| if formula(part) { format!("'{part}") } else { part.to_owned() };
    let cell = harmless(cell).split(';').map(defused).collect::<Vec<_>>().join(";");
    let numeric = cell.starts_with(|c: char| c.is_ascii_digit()) && cell.parse::<f64>().is_ok();
    if numeric { format!("'{cell}") } else { cell }
}
