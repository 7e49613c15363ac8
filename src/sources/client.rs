//! Connects to the API server as kubectl would.

use std::sync::Arc;

use hyper_util::{client::legacy, rt::TokioExecutor};
use kube::{Client, Config, client::ConfigExt};
use rustls::{
    DigitallySignedStruct, Error, SignatureScheme,
    client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    crypto::{self, WebPkiSupportedAlgorithms},
    pki_types::{CertificateDer, ServerName, UnixTime},
    server::ParsedCertificate,
};

pub fn client(mut config: Config) -> Result<Client, kube::Error> {
    // Every call has a deadline, which kube's fifteen retries would outlast.
    config.default_retry = false;
    let host = config.tls_server_name.as_deref().or(config.cluster_url.host()).unwrap_or_default();
    let name = ServerName::try_from(host.trim_matches(['[', ']']).to_owned()).ok();
    let roots = config.root_cert.iter().flatten().map(|der| CertificateDer::from(der.clone()));
    let names_server = |der: &CertificateDer| {
        let parsed = ParsedCertificate::try_from(der).ok();
        parsed
            .zip(name.as_ref())
            .is_some_and(|(parsed, name)| rustls::client::verify_server_name(&parsed, name).is_ok())
    };
    if config.proxy_url.is_some() || config.accept_invalid_certs || !roots.clone().any(|root| names_server(&root)) {
        return Client::try_from(config);
    }

    let mut store = rustls::RootCertStore::empty();
    store.add_parsable_certificates(roots.clone());
    let mut tls = config.rustls_client_config()?;
    let algorithms = tls.crypto_provider().signature_verification_algorithms;
    tls.dangerous().set_certificate_verifier(Arc::new(SelfSigned { pinned: roots.collect(), store, name, algorithms }));
    let mut tcp = legacy::connect::HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(config.connect_timeout);
    let connector =
        hyper_rustls::HttpsConnectorBuilder::new().with_tls_config(tls).https_only().enable_http1().wrap_connector(tcp);
    let service = tower::ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(tower::BoxError::from)
        .service(
            legacy::Client::builder(TokioExecutor::new())
                .pool_timer(hyper_util::rt::TokioTimer::new())
                .build(connector),
        );
    Ok(Client::new(service, config.default_namespace))
}

/// Accepts a server that presents the very certificate that the kubeconfig trusts. kubectl does, and rustls does not
/// if that certificate is marked as a CA, as `openssl req -x509` marks it. Any other must chain to a root as usual.
#[derive(Debug)]
struct SelfSigned {
    pinned: Vec<CertificateDer<'static>>,
    store: rustls::RootCertStore,
    name: Option<ServerName<'static>>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for SelfSigned {
    fn verify_server_cert(
        &self,
        presented: &CertificateDer,
        chain: &[CertificateDer],
        dialled: &ServerName,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let parsed = ParsedCertificate::try_from(presented)?;
        let current =
            x509_parser::parse_x509_certificate(presented).is_ok_and(|(_, parsed)| parsed.validity().is_valid());
        if !(current && self.pinned.contains(presented)) {
            rustls::client::verify_server_cert_signed_by_trust_anchor(
                &parsed,
                &self.store,
                chain,
                now,
                self.algorithms.all,
            )?;
        }
        rustls::client::verify_server_name(&parsed, self.name.as_ref().unwrap_or(dialled))?;
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
