//! The doctor's findings, each with its fix below it.

use super::table::table;
use crate::rules::doctor::Diagnosis;

pub fn text(diagnoses: &[Diagnosis]) -> String {
    let rows = diagnoses.iter().flat_map(|it| {
        let finding = vec![format!("{:?}", it.status).to_ascii_uppercase(), it.check.into(), it.detail.clone()];
        [finding]
            .into_iter()
            .chain(it.fix.as_ref().map(|fix| vec![String::new(), String::new(), format!("Fix: {fix}")]))
    });
    table(&["STATUS", "CHECK", "DETAIL"], rows)
}
