//! `apf schemas`: FlowSchemas in evaluation order.

use anyhow::Result;
use serde_json::{Value, json};

use super::cluster::{self, Level, Schema};
use super::{Context, Format, Report};

pub async fn run(context: &Context, format: Format) -> Result<Report> {
    let rows = rows(cluster::schemas(&context.client).await?, &cluster::levels(&context.client).await?);
    Ok(Report {
        text: format.rows(&["precedence", "name", "level", "distinguisher", "notes"], &rows)?,
        findings: false,
    })
}

fn rows(mut schemas: Vec<Schema>, levels: &[Level]) -> Vec<Value> {
    schemas.sort_by(|a, b| a.rank().cmp(&b.rank()));
    let row = |schema: &Schema| {
        let dangling = !levels.iter().any(|level| level.name == schema.level);
        let tie = schemas.iter().any(|other| other.precedence == schema.precedence && other.name != schema.name);
        let notes: Vec<_> = [dangling.then_some("dangling"), tie.then_some("tie")].into_iter().flatten().collect();
        json!({
            "precedence": schema.precedence,
            "name": schema.name,
            "level": schema.level,
            "distinguisher": schema.distinguisher,
            "notes": notes,
        })
    };
    schemas.iter().map(row).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn orders_by_number_then_name_and_marks_ties_and_dangling_schemas() {
        let schemas = [("a", 1000, "low"), ("c", 200, "gone"), ("b", 200, "low"), ("d", 9, "gone")].map(
            |(name, precedence, level)| Schema {
                name: name.into(),
                precedence,
                level: level.into(),
                ..Schema::default()
            },
        );
        let rows = rows(schemas.to_vec(), &[Level { name: "low".into(), ..Level::default() }]);
        let text = Format::Tsv.rows(&["name", "notes"], &rows).unwrap();
        assert_eq!(text, "NAME\tNOTES\nd\tdangling\nb\ttie\nc\tdangling,tie\na\t-\n");
    }
}
