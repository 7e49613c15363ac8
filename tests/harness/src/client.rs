//! HTTP on loopback, over kept-alive connections.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use ureq::tls::{PemItem, RootCerts, TlsConfig};
use ureq::{Agent, http};

pub const JSON: &str = "application/json";
pub const MERGE: &str = "application/merge-patch+json";
pub const JSON_PATCH: &str = "application/json-patch+json";
pub const APPLY: &str = "application/apply-patch+yaml";

pub(crate) fn tls(roots: RootCerts) -> TlsConfig {
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    TlsConfig::builder().unversioned_rustls_crypto_provider(provider).root_certs(roots).build()
}

pub(crate) struct Client {
    pub agent: Agent,
    pub base: String,
}

impl Client {
    /// A client that trusts only the certificates in `ca_pem`.
    pub fn new(base: String, ca_pem: &str, timeout: Duration) -> Self {
        let roots = ureq::tls::parse_pem(ca_pem.as_bytes()).filter_map(|item| match item {
            Ok(PemItem::Certificate(certificate)) => Some(certificate),
            _ => None,
        });
        let config = Agent::config_builder()
            .tls_config(tls(roots.into()))
            .proxy(None)
            .http_status_as_error(false)
            .max_idle_connections(64)
            .max_idle_connections_per_host(64)
            .timeout_global(Some(timeout));
        Self { agent: config.build().into(), base }
    }

    pub fn send(&self, method: &str, path: &str, headers: &[(&str, String)], body: &[u8]) -> anyhow::Result<Reply> {
        let request = http::Request::builder().method(method).uri(format!("{}{path}", self.base));
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, value));
        let mut response =
            if body.is_empty() { self.agent.run(request.body(())?) } else { self.agent.run(request.body(body)?) }?;
        let bytes = response.body_mut().with_config().limit(u64::MAX).read_to_vec()?;
        Ok(Reply {
            status: response.status().as_u16(),
            warnings: response.headers().get_all("warning").iter().map(warning_text).collect(),
            body: serde_json::from_slice(&bytes)
                .unwrap_or_else(|_| json!({"message": String::from_utf8_lossy(&bytes)})),
        })
    }
}

/// The text in `299 - "text"`.
fn warning_text(header: &http::HeaderValue) -> String {
    let header = String::from_utf8_lossy(header.as_bytes());
    serde_json::from_str(header.trim_start_matches("299 - ")).unwrap_or_else(|_| header.into_owned())
}

/// An HTTP answer. A body that is not JSON is kept as its `message`.
#[derive(Debug, Clone)]
pub struct Reply {
    pub status: u16,
    pub body: Value,
    pub warnings: Vec<String>,
}

impl Reply {
    pub fn is_ok(&self) -> bool {
        (200..300).contains(&self.status)
    }

    pub fn message(&self) -> &str {
        self.body["message"].as_str().unwrap_or_default()
    }

    /// What a webhook or an admission policy said in refusing, without the API server's prefix.
    pub fn refusal(&self) -> Option<&str> {
        let message = self.message();
        let said = ["denied the request: ", "denied request: "].iter().filter_map(|end| message.split_once(end));
        said.min_by_key(|(prefix, _)| prefix.len()).map(|(_, text)| text).filter(|_| self.status == 403)
    }

    /// The reason code that the refusal starts with.
    pub fn code(&self) -> Option<&str> {
        Some(self.refusal()?.strip_prefix('[')?.split_once(']')?.0)
    }

    pub fn warns(&self, code: &str) -> bool {
        self.warnings.iter().any(|warning| warning.contains(&format!("[{code}]")))
    }

    #[track_caller]
    pub fn assert_ok(self) -> Self {
        assert!(self.is_ok(), "expected success, got {}: {}", self.status, self.message());
        self
    }

    /// Asserts a 403 whose message starts with the code, and returns that message.
    #[track_caller]
    pub fn assert_refused(&self, code: &str) -> String {
        assert!(!self.is_ok(), "expected [{code}], but the request went through; warnings: {:?}", self.warnings);
        assert!(self.code() == Some(code), "expected 403 [{code}], got {}: {}", self.status, self.message());
        self.refusal().unwrap_or_default().into()
    }
}
