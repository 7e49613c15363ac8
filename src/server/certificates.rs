//! Keeps the serving certificate valid. A new CA is published beside the old one before anything signed by it is served.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use tokio::sync::watch;

use super::tls::{MountedFiles, ServingKey};
use crate::{
    model::Listing,
    sources::{
        Cluster, Source, resources,
        watch::{Seen, mirror},
    },
    writes::{
        authority::Authority,
        ca_secret::{self, CA_SECRET},
        registration::{published_bundles, server_names},
    },
};

const TICK: Duration = Duration::from_secs(1);
/// How long API servers may take to pick up a published CA.
const PROPAGATION: Duration = Duration::from_secs(2);
/// How long the CA of the last certificate stays published, for replicas that are slower to switch.
/// The kubelet can take over a minute to update a mounted Secret.
const OVERLAP: Duration = Duration::from_mins(5);

pub struct Certificates {
    pub cluster: Arc<Cluster>,
    pub key: Arc<ServingKey>,
    pub configuration: watch::Receiver<Seen>,
    pub bundle: watch::Sender<String>,
    pub serving: watch::Sender<bool>,
}

/// A certificate that is ready to be served.
#[derive(Clone, PartialEq)]
struct Offer {
    certificate: String,
    key: String,
    /// What must be published for it to be trusted.
    issuer: String,
    /// All that its source wants published.
    bundle: String,
}

#[derive(Default)]
struct Rotation {
    served: Option<Offer>,
    retired: Option<(String, Instant)>,
    trusted_since: Option<Instant>,
}

#[derive(Default)]
struct OwnCa {
    authority: Option<Authority>,
    /// With the names that it is for, and when to sign anew.
    leaf: Option<(Offer, Vec<String>, Timestamp)>,
}

impl Certificates {
    /// Serves mounted files if there are any, and else leaves of the shared CA.
    pub async fn run(mut self, files: Option<MountedFiles>) {
        let listing =
            Listing { name: CA_SECRET.into(), ..Listing::new(&resources::SECRETS, &self.cluster.guard().namespace) };
        let (_idle, unused) = watch::channel(Seen::NotYet);
        let mut secret = if files.is_none() { mirror(&self.cluster.api, listing.with_bodies(true)) } else { unused };
        let (mut rotation, mut own, mut last_error) = (Rotation::default(), OwnCa::default(), String::new());
        loop {
            let (stored, configuration) =
                (secret.borrow_and_update().clone(), self.configuration.borrow_and_update().clone());
            let offer = match &files {
                Some(files) => files.load().map_err(anyhow::Error::from).map(|mounted| {
                    Some(Offer {
                        certificate: mounted.certificate_pem,
                        key: mounted.key_pem,
                        issuer: mounted.bundle.clone(),
                        bundle: mounted.bundle,
                    })
                }),
                None => self.own_offer(&mut own, &stored, &configuration).await,
            };
            let error = offer
                .and_then(|offer| offer.map_or(Ok(()), |offer| self.adopt(&mut rotation, offer, &configuration)))
                .err();
            let error = error.map(|error| format!("{error:#}")).unwrap_or_default();
            if std::mem::replace(&mut last_error, error) != last_error && !last_error.is_empty() {
                tracing::error!(error = last_error, "certificate not loaded; the last good one stays in use");
            }
            tokio::select! {
                _ = secret.changed() => {}
                _ = self.configuration.changed() => {}
                () = tokio::time::sleep(TICK) => {}
            }
        }
    }

    async fn own_offer(&self, own: &mut OwnCa, stored: &Seen, configuration: &Seen) -> anyhow::Result<Option<Offer>> {
        let (cluster, now) = (&self.cluster, self.cluster.now());
        let mut trouble = None;
        match (stored.object().map(ca_secret::read), &own.authority) {
            (Some(Ok(authority)), known) => {
                if known.as_ref() != Some(&authority) {
                    own.leaf = None;
                }
                if let Some(next) = authority.advance(now)?
                    && cluster.may_write("renew the CA", CA_SECRET).await
                {
                    trouble = ca_secret::write(cluster, &next, stored.object()).await.err().map(anyhow::Error::from);
                }
                own.authority = Some(authority);
            }
            (Some(Err(error)), _) => {
                trouble = Some(
                    anyhow::Error::from(error)
                        .context(format!("Secret {CA_SECRET} cannot be read; delete it to have it made again")),
                )
            }
            (None, _) if *stored == Seen::NotYet => {}
            // Put back as it was, so that no handshake fails.
            (None, Some(known)) if cluster.may_write("restore the CA", CA_SECRET).await => {
                ca_secret::write(cluster, known, None).await?
            }
            (None, Some(_)) => {}
            (None, None) => ca_secret::write(cluster, &Authority::generate(now)?, None).await?,
        }
        let (Some(authority), false) = (&own.authority, *configuration == Seen::NotYet) else {
            return trouble.map_or(Ok(None), Err);
        };
        trouble.inspect(|error| tracing::debug!(%error, "CA not kept up"));
        let guard = cluster.guard();
        let names = configuration
            .object()
            .map_or_else(|| vec![format!("{}.{}.svc", guard.name, guard.namespace)], server_names);
        if own.leaf.as_ref().is_none_or(|(_, signed_for, renew_at)| *signed_for != names || *renew_at <= now) {
            let leaf = authority.sign(&names, now)?;
            let offer = Offer {
                certificate: leaf.certificate_pem,
                key: leaf.key_pem,
                issuer: leaf.issuer_pem,
                bundle: authority.bundle(),
            };
            own.leaf = Some((offer, names, leaf.renew_at));
        }
        Ok(own.leaf.as_ref().map(|(offer, ..)| offer.clone()))
    }

    fn adopt(&self, rotation: &mut Rotation, offer: Offer, configuration: &Seen) -> anyhow::Result<()> {
        if rotation.served.as_ref() != Some(&offer) {
            let published = configuration
                .object()
                .is_none_or(|stored| published_bundles(stored).all(|bundle| bundle.contains(&offer.issuer)));
            rotation.trusted_since = published.then(|| rotation.trusted_since.unwrap_or_else(Instant::now));
            let same_issuer = rotation.served.as_ref().is_none_or(|served| served.issuer == offer.issuer);
            if same_issuer || rotation.trusted_since.is_some_and(|since| since.elapsed() >= PROPAGATION) {
                let expires = self.key.set(offer.certificate.as_bytes(), offer.key.as_bytes())?;
                metrics::gauge!("prune_guard_certificate_expiry_timestamp_seconds").set(expires.as_second() as f64);
                tracing::info!(%expires, "certificate in use");
                if let Some(old) = rotation.served.replace(offer.clone()).filter(|_| !same_issuer) {
                    rotation.retired = Some((old.issuer, Instant::now()));
                }
                rotation.trusted_since = None;
                self.serving.send_replace(true);
            }
        }
        rotation.retired.take_if(|(_, since)| since.elapsed() > OVERLAP);
        let mut bundle = offer.bundle;
        for issuer in
            rotation.served.iter().map(|served| &served.issuer).chain(rotation.retired.iter().map(|(issuer, _)| issuer))
        {
            if !bundle.contains(issuer) {
                bundle.push_str(issuer);
            }
        }
        self.bundle.send_if_modified(|before| std::mem::replace(before, bundle) != *before);
        Ok(())
    }
}
