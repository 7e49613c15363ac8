//! A certificate and key that someone else renews, such as cert-manager through a mounted Secret.
//!
//! Each load opens the paths anew, so it follows the kubelet's symlink swap. A load that straddles a swap fails, and
//! the next one succeeds.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::{TlsError, checked_pair};
use crate::model::text::decode;
use crate::writes::authority::certificate::Certificate;

const CERT_FLAG: &str = "--tls-cert";
const KEY_FLAG: &str = "--tls-key";
const CA_FLAG: &str = "--tls-ca";
/// The most that a Secret holds.
const MAX_FILE: u64 = 1 << 20;

/// Where the files are.
#[derive(Debug, Clone)]
pub struct MountedFiles {
    cert: PathBuf,
    key: PathBuf,
    ca: Option<PathBuf>,
}

/// A pair that matches and is valid now, and the CAs that a client needs to trust it.
#[derive(Clone, PartialEq, Eq)]
pub struct Mounted {
    pub certificate_pem: String,
    pub key_pem: String,
    /// Certificates only, whatever else their file holds.
    pub bundle: String,
}

impl MountedFiles {
    pub fn new(cert: PathBuf, key: PathBuf, ca: Option<PathBuf>) -> Self {
        Self { cert, key, ca }
    }

    /// Reads and checks the files as they are now.
    pub fn load(&self) -> Result<Mounted, TlsError> {
        let (certificate_text, key_pem) = (read(CERT_FLAG, &self.cert)?, read(KEY_FLAG, &self.key)?);
        let (chain, _) =
            checked_pair(certificate_text.as_bytes(), key_pem.as_bytes()).map_err(|error| match error {
                TlsError::Certificate(problem) => in_file(CERT_FLAG, &self.cert, problem),
                TlsError::Key(problem) => in_file(KEY_FLAG, &self.key, problem),
                other => other,
            })?;
        let pem = |certificates: &[Certificate]| certificates.iter().map(Certificate::pem).collect();
        Ok(Mounted { certificate_pem: pem(&chain), key_pem, bundle: pem(&self.authorities(&chain)?) })
    }

    fn authorities(&self, chain: &[Certificate]) -> Result<Vec<Certificate>, TlsError> {
        if let Some(path) = &self.ca {
            return self.issuers_in(path, chain);
        }
        Ok(self.issuers_in(&self.cert.with_file_name("ca.crt"), chain).unwrap_or_else(|_| match chain {
            // Without the leaf, the bundle stays the same when the leaf is renewed.
            [leaf, issuers @ ..] if issuers.iter().any(|issuer| leaf.is_issued_by(issuer)) => issuers.to_vec(),
            _ => chain.to_vec(),
        }))
    }

    fn issuers_in(&self, path: &Path, chain: &[Certificate]) -> Result<Vec<Certificate>, TlsError> {
        let cas = Certificate::read_all(read(CA_FLAG, path)?.as_bytes());
        let cas = cas.map_err(|error| in_file(CA_FLAG, path, error))?;
        if cas.iter().any(|ca| chain.iter().any(|link| link == ca || link.is_issued_by(ca))) {
            return Ok(cas);
        }
        Err(in_file(CA_FLAG, path, format!("no certificate in it issued {}", self.cert.display())))
    }
}

fn read(flag: &'static str, path: &Path) -> Result<String, TlsError> {
    let mut bytes = Vec::new();
    let size = File::open(path).and_then(|file| file.take(MAX_FILE + 1).read_to_end(&mut bytes));
    if size.map_err(|error| in_file(flag, path, error))? as u64 > MAX_FILE {
        return Err(in_file(flag, path, "it is larger than 1 MiB"));
    }
    decode(&bytes).map_err(|error| in_file(flag, path, format!("it is not PEM text: {error}")))
}

fn in_file(flag: &'static str, path: &Path, problem: impl ToString) -> TlsError {
    TlsError::File { flag, path: path.to_owned(), problem: problem.to_string() }
}
