//! `apf classify`: the FlowSchema that really matches, from the headers of an impersonated read.
//!
//! Flow control comes after impersonation and before authorization. So a 403 for the account has the headers, and a
//! 403 for the impersonation does not.

use anyhow::{Result, ensure};
use http::{Request, StatusCode};
use k8s_openapi::api::{authentication::v1::UserInfo, core::v1::ServiceAccount};
use kube::{Api, Client, client::Body};
use serde_json::{Value, json};

use super::account::Account;
use super::cluster::{self, Schema, call, unavailable};
use super::{Context, Format, Report, output::remark};

const IMPERSONATE: &str = "impersonate-user";
const SCHEMA_HEADER: &str = "x-kubernetes-pf-flowschema-uid";
const LEVEL_HEADER: &str = "x-kubernetes-pf-prioritylevel-uid";

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The service account: sa/NAME, or system:serviceaccount:NAMESPACE:NAME
    account: String,
    /// The API path to read as that account [default: one Pod of its namespace]
    #[arg(long)]
    path: Option<String>,
}

pub async fn run(args: Args, context: &Context, format: Format) -> Result<Report> {
    let (client, account) = (&context.client, Account::parse(&args.account, &context.namespace)?);
    let path = args.path.unwrap_or_else(|| usual_path(&account));
    let is_path = path.starts_with('/') && path.parse::<http::uri::PathAndQuery>().is_ok();
    ensure!(is_path, "--path {path:?} is not an API path such as /api/v1/nodes");
    check_account(client, &account).await?;
    let matched = probe(client, &account, &path).await?;
    let (schemas, levels) = (cluster::schemas(client).await?, cluster::levels(client).await?);
    let schema = matched.schema(&schemas);
    let row = json!({
        "account": account.to_string(),
        "schema": schema.map_or(&matched.schema_uid, |schema| &schema.name),
        "precedence": schema.map(|schema| schema.precedence),
        "level": levels.iter().find(|level| level.uid == matched.level_uid).map_or(&matched.level_uid, |it| &it.name),
        "response": matched.status.as_u16(),
    });
    Ok(Report {
        text: format.rows(&["account", "schema", "precedence", "level", "response"], &[row])?,
        findings: false,
    })
}

/// Where the API server put one request.
pub struct Matched {
    pub schema_uid: String,
    pub level_uid: String,
    status: StatusCode,
}

impl Matched {
    pub fn schema<'a>(&self, schemas: &'a [Schema]) -> Option<&'a Schema> {
        schemas.iter().find(|schema| schema.uid == self.schema_uid)
    }
}

pub fn usual_path(account: &Account) -> String {
    format!("/api/v1/namespaces/{}/pods?limit=1", account.namespace)
}

/// Sends one GET as the account, and leaves its body unread.
pub async fn probe(client: &Client, account: &Account, path: &str) -> Result<Matched> {
    let action = format!("impersonate serviceaccounts ({account})");
    let request = Request::get(path).header(IMPERSONATE, account.user()).body(Body::from(Vec::new()))?;
    let response = call(&format!("get {path} as {account}"), client.send(request)).await?;
    let header = |name| Some(response.headers().get(name)?.to_str().ok()?.to_owned());
    let status = response.status();
    if let (Some(schema_uid), Some(level_uid)) = (header(SCHEMA_HEADER), header(LEVEL_HEADER)) {
        return Ok(Matched { schema_uid, level_uid, status });
    }
    if !matches!(status, StatusCode::FORBIDDEN | StatusCode::UNAUTHORIZED) {
        let cause = format!(
            "the answer ({status}) has no flow control headers: \
             the feature is off, the request is a stream, or a proxy drops them"
        );
        return Err(unavailable(&format!("classify {account}"), &cause));
    }
    let body = call(&action, response.into_body().collect_bytes()).await?;
    let body: Value = serde_json::from_slice(&body).unwrap_or_default();
    Err(unavailable(&action, body["message"].as_str().unwrap_or(status.as_str())))
}

/// Catches the two ways to get a true answer about the wrong account: a typing error, which is remarked on, and a
/// kubeconfig or proxy that alters the impersonation, which is an error. A check that cannot be made is skipped.
pub async fn check_account(client: &Client, account: &Account) -> Result<()> {
    remark_if_absent(client, account).await;
    let review = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"});
    let request = Request::post("/apis/authentication.k8s.io/v1/selfsubjectreviews")
        .header(IMPERSONATE, account.user())
        .header(http::header::CONTENT_TYPE, "application/json")
        .body(serde_json::to_vec(&review)?)?;
    let review: Value = call("create selfsubjectreviews", client.request(request)).await.unwrap_or_default();
    let Ok(seen) = serde_json::from_value::<UserInfo>(review["status"]["userInfo"].clone()) else { return Ok(()) };
    let (user, groups) = (seen.username.unwrap_or_default(), seen.groups.unwrap_or_default());
    if user == account.user() && groups.contains(&format!("system:serviceaccounts:{}", account.namespace)) {
        return Ok(());
    }
    Err(unavailable(
        &format!("impersonate serviceaccounts ({account})"),
        &format!("the request arrived as {user} in [{}]; use a kubeconfig without as or as-groups", groups.join(", ")),
    ))
}

pub async fn remark_if_absent(client: &Client, account: &Account) {
    let api = Api::<ServiceAccount>::namespaced(client.clone(), &account.namespace);
    if let Ok(None) = call("get serviceaccounts", api.get_metadata_opt(&account.name)).await {
        remark(&format!("Warning: there is no ServiceAccount {account}. Check the name and -n."));
    }
}
