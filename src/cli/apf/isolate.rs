//! `apf isolate`: applies or removes an account's own priority level, and proves the effect by response headers.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use k8s_openapi::api::flowcontrol::v1::{FlowSchema, PriorityLevelConfiguration};
use kube::api::{ApiResource, DeleteParams, DynamicObject, Patch, PatchParams, Preconditions};
use kube::{Api, Client, ResourceExt};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::account::Account;
use super::classify::{Matched, check_account, probe, remark_if_absent, usual_path};
use super::cluster::{self, Schema, call};
use super::isolation::{self, Limits, MARK};
use super::{Context, Format, Report, output::remark};

const MANAGER: &str = "prune-guard-apf";
/// API servers take up a change of flow control in the background.
const SETTLE: Duration = Duration::from_secs(15);
const POLL: Duration = Duration::from_millis(100);
/// One answer could be from before the change took effect, or from just one of several API servers.
const AGREEING: usize = 3;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The service account: sa/NAME, or system:serviceaccount:NAMESPACE:NAME
    account: String,
    #[command(flatten)]
    limits: Limits,
    /// Print the two objects and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Delete what an earlier run made
    #[arg(long)]
    undo: bool,
    /// Skip the proof, which needs the right to impersonate
    #[arg(long)]
    no_verify: bool,
}

impl Args {
    /// Whether it needs no cluster.
    pub fn only_prints(&self) -> bool {
        self.dry_run && !self.undo
    }

    pub fn names_namespace(&self) -> bool {
        self.account.contains(':')
    }
}

pub fn print(args: &Args, namespace: &str, format: Format) -> Result<Report> {
    let objects = isolation::objects(&Account::parse(&args.account, namespace)?, &args.limits)?;
    Ok(Report { text: manifest(&objects, format)?, findings: false })
}

pub async fn run(args: Args, context: &Context, format: Format) -> Result<Report> {
    let account = Account::parse(&args.account, &context.namespace)?;
    let objects = isolation::objects(&account, &args.limits)?;
    let job = Job { client: &context.client, name: isolation::name(&account), account };
    let existing = job.existing().await?;
    if args.undo && existing.is_empty() {
        remark(&format!("{} is not isolated; nothing to undo.", job.account));
        return report(format, &[]);
    }
    if args.no_verify || args.dry_run {
        if args.undo {
            job.delete(existing, args.dry_run).await?;
        } else {
            remark_if_absent(job.client, &job.account).await;
            job.apply(&objects).await?;
        }
        return report(format, &[]);
    }

    let before =
        job.before().await.map_err(|error| error.context("nothing was changed; --no-verify skips the proof"))?;
    if args.undo {
        job.delete(existing, false).await?;
    } else {
        job.check_rank(before.account.schema(&before.schemas), args.limits.precedence)?;
        job.apply(&objects).await?;
    }
    let proof = job.prove(&before, !args.undo).await;
    report(format, &proof.map_err(|error| error.context("the change was made, but is not proved"))?)
}

fn manifest(objects: &[Value; 2], format: Format) -> Result<String> {
    Ok(match format {
        Format::Table | Format::Yaml => serde_saphyr::to_string_multiple(objects)?,
        Format::Json => {
            serde_json::to_string_pretty(&json!({"apiVersion": "v1", "kind": "List", "items": objects}))? + "\n"
        }
        Format::Tsv => bail!("--dry-run prints objects: use -o yaml or -o json"),
    })
}

fn report(format: Format, proof: &[Value]) -> Result<Report> {
    let text = match (format, proof) {
        (Format::Table, []) => String::new(),
        _ => format.rows(&["status", "account", "before", "after"], proof)?,
    };
    Ok(Report { text, findings: proof.iter().any(|row| row["status"] != "OK") })
}

struct Job<'a> {
    client: &'a Client,
    account: Account,
    name: String,
}

struct Before {
    account: Matched,
    neighbour: Matched,
    schemas: Vec<Schema>,
}

impl Job<'_> {
    /// In the order of [`isolation::objects`].
    fn kinds() -> [ApiResource; 2] {
        [ApiResource::erase::<PriorityLevelConfiguration>(&()), ApiResource::erase::<FlowSchema>(&())]
    }

    fn api(&self, kind: &ApiResource) -> Api<DynamicObject> {
        Api::all_with(self.client.clone(), kind)
    }

    /// What an earlier run made.
    async fn existing(&self) -> Result<Vec<(ApiResource, DynamicObject)>> {
        let mut found = Vec::new();
        for kind in Self::kinds() {
            if let Some(object) = call(&format!("get {}", kind.plural), self.api(&kind).get_opt(&self.name)).await? {
                let ours = object.annotations().get(MARK) == Some(&self.account.to_string());
                ensure!(ours, "{} {} was not made by this command, so nothing was changed", kind.kind, self.name);
                found.push((kind, object));
            }
        }
        Ok(found)
    }

    /// A schema that is tried earlier would keep the account, and the new level would only dilute the others.
    fn check_rank(&self, current: Option<&Schema>, precedence: i32) -> Result<()> {
        match current {
            Some(current) if current.name != self.name && current.rank() < (precedence, &self.name) => bail!(
                "nothing was changed: {} matches the FlowSchema {} first; give a --precedence below {}",
                self.account,
                current.name,
                current.precedence
            ),
            _ => Ok(()),
        }
    }

    async fn apply(&self, objects: &[Value; 2]) -> Result<()> {
        // Both are tried first, so that a missing right or a bad value does not leave one of them behind.
        for dry_run in [true, false] {
            let params = PatchParams { dry_run, ..PatchParams::apply(MANAGER).force() };
            for (kind, object) in Self::kinds().iter().zip(objects) {
                let action = format!("create or patch {}", kind.plural);
                call(&action, self.api(kind).patch(&self.name, &params, &Patch::Apply(object))).await?;
                if !dry_run {
                    remark(&format!("{}/{} applied", kind.kind.to_lowercase(), self.name));
                }
            }
        }
        Ok(())
    }

    async fn delete(&self, existing: Vec<(ApiResource, DynamicObject)>, dry_run: bool) -> Result<()> {
        for (kind, object) in existing.iter().rev() {
            let preconditions = Some(Preconditions { uid: object.uid(), resource_version: None });
            let params = DeleteParams { dry_run, preconditions, ..DeleteParams::default() };
            call(&format!("delete {}", kind.plural), self.api(kind).delete_opt(&self.name, &params)).await?;
            let suffix = if dry_run { " (dry run)" } else { "" };
            remark(&format!("{}/{} deleted{suffix}", kind.kind.to_lowercase(), self.name));
        }
        Ok(())
    }

    async fn probe(&self, account: &Account) -> Result<Matched> {
        probe(self.client, account, &usual_path(account)).await
    }

    async fn before(&self) -> Result<Before> {
        check_account(self.client, &self.account).await?;
        Ok(Before {
            account: self.probe(&self.account).await?,
            neighbour: self.probe(&self.account.neighbour()).await?,
            schemas: cluster::schemas(self.client).await?,
        })
    }

    /// One row for the account, which must be `inside` its own schema or out of it, and one for its neighbour.
    async fn prove(&self, before: &Before, inside: bool) -> Result<[Value; 2]> {
        let schemas = [cluster::schemas(self.client).await?, before.schemas.clone()].concat();
        let name = |matched: &Matched| matched.schema(&schemas).map_or(&matched.schema_uid, |it| &it.name).clone();
        let (deadline, mut agreeing) = (Instant::now() + SETTLE, 0);
        let after = loop {
            let after = name(&self.probe(&self.account).await?);
            agreeing = if (after == self.name) == inside { agreeing + 1 } else { 0 };
            if agreeing == AGREEING || (agreeing == 0 && Instant::now() >= deadline) {
                break after;
            }
            sleep(POLL).await;
        };
        if agreeing == 0 && inside {
            remark(&format!("{} still matches {after}. Try a lower --precedence, or --undo.", self.account));
        }
        let neighbour = self.account.neighbour();
        let (was, is) = (name(&before.neighbour), name(&self.probe(&neighbour).await?));
        let row = |ok: bool, account: &Account, before: &str, after: &str| {
            let status = if ok { "OK" } else { "FAILED" };
            json!({"status": status, "account": account.to_string(), "before": before, "after": after})
        };
        Ok([row(agreeing > 0, &self.account, &name(&before.account), &after), row(was == is, &neighbour, &was, &is)])
    }
}
