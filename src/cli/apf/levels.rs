//! `apf levels`: priority levels, with live figures from the metrics of the API server that answers.

use anyhow::Result;
use serde_json::{Value, json};

use super::cluster::{self, Level, call};
use super::{Context, Format, Report, output::remark};

const PREFIX: &str = "apiserver_flowcontrol_";
const COLUMNS: &[&str] = &[
    "name",
    "type",
    "shares",
    "response",
    "queues",
    "handSize",
    "queueLength",
    "seats",
    "limit",
    "inUse",
    "waiting",
    "rejected",
];

pub async fn run(context: &Context, format: Format) -> Result<Report> {
    let levels = cluster::levels(&context.client).await?;
    let request = http::Request::get("/metrics").body(Vec::new())?;
    let metrics = call("get /metrics", context.client.request_text(request)).await.unwrap_or_else(|error| {
        remark(&format!("Seats are not shown: {error}"));
        String::new()
    });
    let samples: Vec<Sample> = metrics.lines().filter_map(Sample::parse).collect();
    let rows: Vec<Value> = levels.iter().map(|level| row(level, &samples)).collect();
    Ok(Report { text: format.rows(COLUMNS, &rows)?, findings: false })
}

fn row(level: &Level, samples: &[Sample]) -> Value {
    let limited = level.spec.limited.as_ref();
    let response = limited.and_then(|limited| limited.limit_response.as_ref());
    let queuing = response.and_then(|response| response.queuing.clone()).unwrap_or_default();
    let shares = limited.and_then(|limited| limited.nominal_concurrency_shares);
    let total = |metric: &str| {
        let matching = samples.iter().filter(|sample| sample.metric == metric && sample.level == level.name);
        matching.map(|sample| sample.value).reduce(|a, b| a + b).map(|sum| sum.round() as u64)
    };
    json!({
        "name": level.name,
        "type": level.spec.type_,
        // An exempt level's shares are seats set aside for it; zero is the default, and no limit.
        "shares": shares.or(level.spec.exempt.as_ref().and_then(|it| it.nominal_concurrency_shares).filter(|n| *n > 0)),
        "response": response.map(|response| &response.type_),
        "queues": queuing.queues,
        "handSize": queuing.hand_size,
        "queueLength": queuing.queue_length_limit,
        // The server exports these two for an exempt level as well, but does not hold it to them.
        "seats": limited.and(total("nominal_limit_seats")),
        "limit": limited.and(total("current_limit_seats")),
        "inUse": total("current_executing_seats"),
        "waiting": total("current_inqueue_requests"),
        "rejected": total("rejected_requests_total"),
    })
}

/// One line of a flow control metric. Level names are DNS names, so their label needs no unescaping.
struct Sample<'a> {
    metric: &'a str,
    level: &'a str,
    value: f64,
}

impl<'a> Sample<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let (metric, rest) = line.strip_prefix(PREFIX)?.split_once('{')?;
        let (labels, value) = rest.rsplit_once('}')?;
        let level = labels.split(',').find_map(|label| label.strip_prefix("priority_level=\"")?.strip_suffix('"'))?;
        Some(Self { metric, level, value: value.split_whitespace().next()?.parse().ok()? })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sums_a_levels_own_samples_and_invents_none() {
        let metrics = r#"# HELP apiserver_flowcontrol_nominal_limit_seats Nominal number of seats
apiserver_flowcontrol_nominal_limit_seats{priority_level="low"} 13
apiserver_flowcontrol_nominal_limit_seats{priority_level="lower"} 99
apiserver_flowcontrol_rejected_requests_total{flow_schema="a",priority_level="low",reason="queue-full"} 1.5e+06
apiserver_flowcontrol_rejected_requests_total{flow_schema="b",priority_level="low",reason="time-out"} 2"#;
        let samples: Vec<_> = metrics.lines().filter_map(Sample::parse).collect();
        let spec =
            json!({"type": "Limited", "limited": {"nominalConcurrencyShares": 5, "limitResponse": {"type": "Reject"}}});
        let level = Level { name: "low".into(), spec: serde_json::from_value(spec).unwrap(), ..Level::default() };
        let text = Format::Tsv.rows(COLUMNS, &[row(&level, &samples)]).unwrap();
        assert_eq!(text.lines().nth(1), Some("low\tLimited\t5\tReject\t-\t-\t-\t13\t-\t-\t-\t1500002"));
    }
}
