//! The TLS configuration, and a serving key that can change under it without a restart.

mod mounted;
#[cfg(test)]
mod tests;

use std::{fmt, path::PathBuf, sync::Arc};

use arc_swap::ArcSwapOption;
use jiff::{SignedDuration, Timestamp};
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::server::{ClientHello, NoServerSessionStorage, ResolvesServerCert, WebPkiClientVerifier};
use rustls::{RootCertStore, ServerConfig, sign::CertifiedKey};

use crate::writes::authority::certificate::{Certificate, read_key};
pub use mounted::{Mounted, MountedFiles};

/// cert-manager does not backdate, so a certificate made just now can start a little ahead of this node's clock.
const EARLY: SignedDuration = SignedDuration::from_mins(5);

/// Why certificates or keys cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum TlsError {
    #[error("the certificate is unusable: {0}")]
    Certificate(String),
    #[error("the key is unusable: {0}")]
    Key(String),
    #[error("--client-ca: {0}")]
    ClientCa(String),
    #[error("{flag} {}: {problem}", path.display())]
    File { flag: &'static str, path: PathBuf, problem: String },
    #[error("cannot set up TLS")]
    Setup(#[from] rustls::Error),
}

/// The pair that new handshakes get. They fail until the first one is set.
#[derive(Default)]
pub struct ServingKey(ArcSwapOption<CertifiedKey>);

impl ServingKey {
    /// Serves this pair from now on and returns when it expires. A bad pair leaves the last good one in place.
    pub fn set(&self, cert_pem: &[u8], key_pem: &[u8]) -> Result<Timestamp, TlsError> {
        let (chain, pair) = checked_pair(cert_pem, key_pem)?;
        self.0.store(Some(Arc::new(pair)));
        Ok(chain[0].not_after)
    }
}

impl ResolvesServerCert for ServingKey {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.0.load_full()
    }
}

impl fmt::Debug for ServingKey {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("ServingKey").finish_non_exhaustive()
    }
}

/// A server that presents `key`. With a client CA, it accepts only clients whose certificate that CA signed.
pub fn server_config(key: Arc<ServingKey>, client_ca_pem: Option<&[u8]>) -> Result<Arc<ServerConfig>, TlsError> {
    let provider = Arc::new(default_provider());
    let clients = match client_ca_pem {
        None => WebPkiClientVerifier::no_client_auth(),
        Some(pem) => {
            let unusable = |error: &dyn fmt::Display| TlsError::ClientCa(error.to_string());
            let mut roots = RootCertStore::empty();
            for ca in Certificate::read_all(pem).map_err(|error| unusable(&error))? {
                roots.add(ca.der).map_err(|error| unusable(&error))?;
            }
            let verifier = WebPkiClientVerifier::builder_with_provider(Arc::new(roots), provider.clone());
            verifier.build().map_err(|error| unusable(&error))?
        }
    };
    let mut config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .with_client_cert_verifier(clients)
        .with_cert_resolver(key);
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    // The API server keeps connections open and does not resume sessions, so storing them only costs memory.
    config.session_storage = Arc::new(NoServerSessionStorage {});
    config.send_tls13_tickets = 0;
    Ok(Arc::new(config))
}

/// The chain, which is never empty, and the pair, if they belong together and are valid now.
fn checked_pair(cert_pem: &[u8], key_pem: &[u8]) -> Result<(Vec<Certificate>, CertifiedKey), TlsError> {
    let chain = Certificate::read_all(cert_pem).map_err(|error| TlsError::Certificate(error.to_string()))?;
    let key = read_key(key_pem).map_err(|error| TlsError::Key(error.to_string()))?;
    let (Certificate { not_before, not_after, .. }, now) = (&chain[0], Timestamp::now());
    if now >= *not_after {
        return Err(TlsError::Certificate(format!("it expired at {not_after}")));
    }
    if now.duration_until(*not_before) > EARLY {
        return Err(TlsError::Certificate(format!("it is not valid before {not_before}")));
    }
    let ders = chain.iter().map(|certificate| certificate.der.clone()).collect();
    let pair = CertifiedKey::from_der(ders, key, &default_provider()).map_err(|error| match error {
        rustls::Error::InconsistentKeys(_) => TlsError::Key("it is not the key of the first certificate".into()),
        rustls::Error::InvalidCertificate(_) => TlsError::Certificate(error.to_string()),
        _ => TlsError::Key(error.to_string()),
    })?;
    Ok((chain, pair))
}
