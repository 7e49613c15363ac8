use std::fs;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use rustls::ClientConfig;
use tokio_rustls::{TlsAcceptor, TlsConnector};

use super::*;
use crate::writes::authority::{Authority, Leaf};

/// A leaf for `localhost` from a CA of its own, both made this many hours from now.
fn leaf_at(hours: i64) -> Leaf {
    let now = Timestamp::now() + SignedDuration::from_hours(hours);
    Authority::generate(now).unwrap().sign(&["localhost".into()], now).unwrap()
}

fn set(key: &ServingKey, leaf: &Leaf) -> Result<Timestamp, TlsError> {
    key.set(leaf.certificate_pem.as_bytes(), leaf.key_pem.as_bytes())
}

/// A CA's PEM, and a client certificate from it.
fn client_identity() -> (String, (rcgen::Certificate, KeyPair)) {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let ca = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    (ca.pem(), (CertificateParams::new(["apiserver".into()]).unwrap().signed_by(&key, &ca).unwrap(), key))
}

async fn shakes_hands(server: &Arc<ServerConfig>, ca: &str, identity: Option<&(rcgen::Certificate, KeyPair)>) -> bool {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(Certificate::read_all(ca.as_bytes()).unwrap().into_iter().map(|ca| ca.der));
    let client = ClientConfig::builder_with_provider(Arc::new(default_provider()));
    let client = client.with_safe_default_protocol_versions().unwrap().with_root_certificates(roots);
    let client = match identity {
        None => client.with_no_client_auth(),
        Some((cert, key)) => {
            client.with_client_auth_cert(vec![cert.der().clone()], key.serialize_der().try_into().unwrap()).unwrap()
        }
    };
    let (near, far) = tokio::io::duplex(1 << 16);
    let (client, server) = tokio::join!(
        TlsConnector::from(Arc::new(client)).connect("localhost".try_into().unwrap(), near),
        TlsAcceptor::from(server.clone()).accept(far),
    );
    client.is_ok() && server.is_ok()
}

#[tokio::test]
async fn a_new_pair_is_served_at_once_and_a_bad_one_keeps_the_last_good() {
    let key = Arc::new(ServingKey::default());
    let server = server_config(key.clone(), None).unwrap();
    let (first, second) = (leaf_at(0), leaf_at(0));
    assert!(!shakes_hands(&server, &first.issuer_pem, None).await);
    assert_eq!(set(&key, &first).unwrap(), first.not_after);

    for (bad, cause) in [
        (Leaf { key_pem: first.key_pem.clone(), ..second.clone() }, "not the key of"),
        (Leaf { certificate_pem: String::new(), ..second.clone() }, "no PEM certificate"),
        (leaf_at(-25), "expired at"),
        (leaf_at(2), "not valid before"),
    ] {
        let error = set(&key, &bad).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
        assert!(shakes_hands(&server, &first.issuer_pem, None).await);
    }

    set(&key, &second).unwrap();
    assert!(shakes_hands(&server, &second.issuer_pem, None).await);
    assert!(!shakes_hands(&server, &first.issuer_pem, None).await);
}

#[tokio::test]
async fn a_client_ca_admits_only_its_own_clients() {
    let (key, leaf) = (Arc::new(ServingKey::default()), leaf_at(0));
    set(&key, &leaf).unwrap();
    let ((ca, known), (_, stranger)) = (client_identity(), client_identity());
    let server = server_config(key.clone(), Some(ca.as_bytes())).unwrap();
    assert!(shakes_hands(&server, &leaf.issuer_pem, Some(&known)).await);
    assert!(!shakes_hands(&server, &leaf.issuer_pem, Some(&stranger)).await);
    assert!(!shakes_hands(&server, &leaf.issuer_pem, None).await);

    let error = server_config(key, Some(b"")).unwrap_err().to_string();
    assert_eq!(error, "--client-ca: there is no PEM certificate in it");
}

struct Folder(PathBuf);

impl Folder {
    fn with(test: &str, leaf: &Leaf) -> Self {
        let folder = Self(std::env::temp_dir().join(format!("prune-guard-{test}-{}", std::process::id())));
        fs::create_dir_all(&folder.0).unwrap();
        folder.write("tls.crt", &leaf.certificate_pem);
        folder.write("tls.key", &leaf.key_pem);
        folder
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.0.join(name), text).unwrap();
    }

    fn files(&self, ca: Option<&str>) -> MountedFiles {
        MountedFiles::new(self.0.join("tls.crt"), self.0.join("tls.key"), ca.map(|name| self.0.join(name)))
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        fs::remove_dir_all(&self.0).ok();
    }
}

#[test]
fn the_bundle_comes_from_the_best_source_and_never_holds_a_key() {
    let (leaf, other) = (leaf_at(0), leaf_at(0));
    let folder = Folder::with("bundle", &leaf);
    let bundle = |ca| folder.files(ca).load().unwrap().bundle;
    assert_eq!(bundle(None), leaf.certificate_pem);

    folder.write("ca.crt", &other.issuer_pem);
    assert_eq!(bundle(None), leaf.certificate_pem, "a neighbour that is not the issuer is passed over");

    let all_in_one = format!("\u{FEFF}{}{}{}", leaf.certificate_pem, leaf.key_pem, leaf.issuer_pem);
    folder.write("tls.crt", &all_in_one.replace('\n', "\r\n"));
    assert_eq!(bundle(None), leaf.issuer_pem);

    let both = format!("{}{}", other.issuer_pem, leaf.issuer_pem);
    folder.write("ca.crt", &both);
    assert_eq!(bundle(None), both);

    folder.write("own.pem", &format!("{}{}", leaf.key_pem, leaf.issuer_pem));
    assert_eq!(bundle(Some("own.pem")), leaf.issuer_pem);
}

#[cfg(unix)]
#[test]
fn follows_a_symlink_swap() {
    let (old, new) = (leaf_at(0), leaf_at(0));
    let (before, after) = (Folder::with("before", &old), Folder::with("after", &new));
    let link = before.0.join("..data");
    let files = MountedFiles::new(link.join("tls.crt"), link.join("tls.key"), None);
    for (folder, leaf) in [(&before, &old), (&after, &new)] {
        std::os::unix::fs::symlink(&folder.0, before.0.join("..next")).unwrap();
        fs::rename(before.0.join("..next"), &link).unwrap();
        assert_eq!(files.load().unwrap().certificate_pem, leaf.certificate_pem);
    }
}

#[test]
fn errors_name_the_flag_the_file_and_the_cause() {
    let (leaf, other) = (leaf_at(0), leaf_at(0));
    for (flag, file, text, cause) in [
        ("--tls-cert", "tls.crt", Some("hello"), "there is no PEM certificate"),
        ("--tls-cert", "tls.crt", Some(&"#".repeat(2 << 20)), "it is larger than 1 MiB"),
        ("--tls-key", "tls.key", Some(&other.key_pem), "it is not the key of"),
        ("--tls-key", "tls.key", None, "No such file"),
        ("--tls-ca", "ca.crt", Some(&other.issuer_pem), "no certificate in it issued"),
    ] {
        let folder = Folder::with("errors", &leaf);
        match text {
            Some(text) => folder.write(file, text),
            None => fs::remove_file(folder.0.join(file)).unwrap(),
        }
        let error = folder.files(Some("ca.crt")).load().err().unwrap().to_string();
        assert!(error.starts_with(&format!("{flag} {}: {cause}", folder.0.join(file).display())), "{error}");
    }
}
