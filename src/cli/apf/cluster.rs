//! Calls to the API server, each with a deadline, and the flow control objects reduced to what `apf` compares.

use std::time::Duration;

use anyhow::{Result, anyhow};
use k8s_openapi::api::flowcontrol::v1::{FlowSchema, PriorityLevelConfiguration, PriorityLevelConfigurationSpec};
use kube::{Api, Client, ResourceExt, api::ListParams};

use crate::reports::table::harmless;

/// Generous, since these commands are for an API server that is overloaded.
const PATIENCE: Duration = Duration::from_secs(30);
/// What the API server gives a FlowSchema that names no precedence.
const DEFAULT_PRECEDENCE: i32 = 1000;

/// The API server did not answer, or refused the caller.
#[derive(Debug, thiserror::Error)]
#[error("cannot {action}: {cause}")]
pub struct Unavailable {
    action: String,
    cause: String,
}

pub fn unavailable(action: &str, cause: &str) -> anyhow::Error {
    Unavailable { action: action.to_owned(), cause: harmless(cause) }.into()
}

/// Awaits a call. `action` is its verb and resource, as RBAC names them.
pub async fn call<T>(action: &str, request: impl Future<Output = kube::Result<T>>) -> Result<T> {
    match tokio::time::timeout(PATIENCE, request).await {
        Ok(Ok(answer)) => Ok(answer),
        Ok(Err(kube::Error::Api(status))) if status.is_invalid() => {
            Err(anyhow!("cannot {action}: {}", harmless(&status.message)))
        }
        Ok(Err(kube::Error::Api(status))) => Err(unavailable(action, &status.message)),
        Ok(Err(error)) => Err(unavailable(action, &anyhow!(error).root_cause().to_string())),
        Err(_) => Err(unavailable(action, &format!("no answer in {} s", PATIENCE.as_secs()))),
    }
}

#[derive(Debug, Clone, Default)]
pub struct Schema {
    pub name: String,
    pub uid: String,
    pub precedence: i32,
    pub level: String,
    pub distinguisher: Option<String>,
}

impl Schema {
    /// The API server tries the lowest first.
    pub fn rank(&self) -> (i32, &str) {
        (self.precedence, &self.name)
    }
}

#[derive(Debug, Clone, Default)]
pub struct Level {
    pub name: String,
    pub uid: String,
    pub spec: PriorityLevelConfigurationSpec,
}

/// Every FlowSchema, in no particular order.
pub async fn schemas(client: &Client) -> Result<Vec<Schema>> {
    let api = Api::<FlowSchema>::all(client.clone());
    let list = call("list flowschemas", api.list(&ListParams::default())).await?;
    let reduce = |object: FlowSchema| {
        let (name, uid, spec) = (object.name_any(), object.uid().unwrap_or_default(), object.spec.unwrap_or_default());
        Schema {
            name,
            uid,
            precedence: spec.matching_precedence.unwrap_or(DEFAULT_PRECEDENCE),
            level: spec.priority_level_configuration.name,
            distinguisher: spec.distinguisher_method.map(|method| method.type_),
        }
    };
    Ok(list.into_iter().map(reduce).collect())
}

/// Every priority level, by name.
pub async fn levels(client: &Client) -> Result<Vec<Level>> {
    let api = Api::<PriorityLevelConfiguration>::all(client.clone());
    let list = call("list prioritylevelconfigurations", api.list(&ListParams::default())).await?;
    let reduce = |object: PriorityLevelConfiguration| Level {
        name: object.name_any(),
        uid: object.uid().unwrap_or_default(),
        spec: object.spec.unwrap_or_default(),
    };
    let mut levels: Vec<Level> = list.into_iter().map(reduce).collect();
    levels.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(levels)
}
