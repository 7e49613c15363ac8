//! Keeps the serving certificate valid. A new CA is published beside the old one before anything signed by it is served.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Context;
use jiff::Timestamp;
use tokio::sync::watch;

use super::tls::{Mounted, MountedFiles, ServingKey};
use crate::{
    model::Listing,
    sources::{
        Cluster, Source, resources,
        watch::{Seen, mirror},
    },
    writes::{
        authority::Authority,
        ca_secret::{self, CA_SECRET},
        registration::{covers, published_bundles, server_names},
    },
};

const TICK: Duration = Duration::from_secs(1);
/// How long API servers may take to pick up a published CA.
const PROPAGATION: Duration = Duration::from_secs(2);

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
    trusted_since: Option<Instant>,
}

#[derive(Default)]
struct OwnCa {
    authority: Option<Authority>,
    /// Whether `authority` is what the Secret holds now. Reading a key costs as much as several reviews.
    parsed: bool,
    /// With the names that it is for, and when to sign anew.
    leaf: Option<(Offer, Vec<String>, Timestamp)>,
}

fn mounted_offer(files: &MountedFiles) -> anyhow::Result<Option<Offer>> {
    let Mounted { certificate_pem: certificate, key_pem: key, bundle } = files.load()?;
    Ok(Some(Offer { certificate, key, issuer: bundle.clone(), bundle }))
}

impl Certificates {
    /// Serves mounted files if there are any, and else leaves of the shared CA.
    pub async fn run(mut self, files: Option<MountedFiles>) {
        let listing =
            Listing { name: CA_SECRET.into(), ..Listing::new(&resources::SECRETS, &self.cluster.guard().namespace) };
        let (_idle, unused) = watch::channel(Seen::NotYet);
        let mut secret = if files.is_none() { mirror(&self.cluster.api, listing.with_bodies(true)) } else { unused };
        let (mut rotation, mut own, mut last_error) = (Rotation::default(), OwnCa::default(), String::new());
        let latest = |seen: &mut watch::Receiver<Seen>| seen.borrow_and_update().clone();
        let (mut stored, mut configuration) = (latest(&mut secret), latest(&mut self.configuration));
        loop {
            let (upkeep, offer) = match &files {
                Some(files) => (Ok(()), mounted_offer(files)),
                None => (self.keep_ca(&mut own, &stored).await, self.own_offer(&mut own, &configuration)),
            };
            let adopted =
                offer.and_then(|offer| offer.map_or(Ok(()), |offer| self.adopt(&mut rotation, offer, &configuration)));
            let error = upkeep.and(adopted).err();
            let error = error.map(|error| format!("{error:#}")).unwrap_or_default();
            if std::mem::replace(&mut last_error, error) != last_error && !last_error.is_empty() {
                tracing::error!(error = last_error, "certificate not loaded; the last good one stays in use");
            }
            tokio::select! {
                _ = secret.changed() => (stored, own.parsed) = (latest(&mut secret), false),
                _ = self.configuration.changed() => configuration = latest(&mut self.configuration),
                () = tokio::time::sleep(TICK) => {}
            }
        }
    }

    /// Reads the CA's Secret, and makes, renews or restores it. The CA in memory outlives any failure.
    async fn keep_ca(&self, own: &mut OwnCa, stored: &Seen) -> anyhow::Result<()> {
        let (cluster, now) = (&self.cluster, self.cluster.now());
        let (action, next) = match stored {
            Seen::NotYet => return Ok(()),
            Seen::Present(secret) if ca_secret::is_empty(secret) => ("replace the CA", None),
            Seen::Present(secret) => {
                let known = own.authority.clone().filter(|_| own.parsed);
                let authority = known
                    .map_or_else(|| ca_secret::read(secret), Ok)
                    .with_context(|| format!("Secret {CA_SECRET} cannot be read; delete it to have it made again"))?;
                own.parsed = true;
                if own.authority.as_ref() != Some(&authority) {
                    own.leaf = None;
                }
                let Some(next) = own.authority.insert(authority).advance(now)? else { return Ok(()) };
                ("renew the CA", Some(next))
            }
            // Put back as it was, so that no handshake fails.
            Seen::Absent => ("restore the CA", own.authority.clone()),
        };
        // A guard must be able to start on a standby.
        if !*self.serving.borrow() || cluster.may_write(action, CA_SECRET).await {
            ca_secret::write(cluster, &next.map_or_else(|| Authority::generate(now), Ok)?, stored.object()).await?;
        }
        Ok(())
    }

    fn own_offer(&self, own: &mut OwnCa, configuration: &Seen) -> anyhow::Result<Option<Offer>> {
        let (Some(authority), false) = (&own.authority, *configuration == Seen::NotYet) else { return Ok(None) };
        let (guard, now) = (self.cluster.guard(), self.cluster.now());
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
                .is_none_or(|stored| published_bundles(stored).all(|bundle| covers(&bundle, &offer.issuer)));
            rotation.trusted_since = published.then(|| rotation.trusted_since.unwrap_or_else(Instant::now));
            let same_issuer = rotation.served.as_ref().is_none_or(|served| served.issuer == offer.issuer);
            if same_issuer || rotation.trusted_since.is_some_and(|since| since.elapsed() >= PROPAGATION) {
                let expires = self.key.set(offer.certificate.as_bytes(), offer.key.as_bytes())?;
                metrics::gauge!("prune_guard_certificate_expiry_timestamp_seconds").set(expires.as_second() as f64);
                tracing::info!(%expires, "certificate in use");
                rotation.served = Some(offer.clone());
                rotation.trusted_since = None;
                self.serving.send_replace(true);
            }
        }
        let mut bundle = offer.bundle;
        if let Some(served) = rotation.served.as_ref().filter(|served| !covers(&bundle, &served.issuer)) {
            bundle.push_str(&served.issuer);
        }
        self.bundle.send_if_modified(|before| std::mem::replace(before, bundle) != *before);
        Ok(())
    }
}
