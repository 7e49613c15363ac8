//! Certificates change under a running guard.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use harness::users::ADMIN;
use harness::{Guard, Object, wait_for, wait_until};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde_json::{Value, json};

use super::stage::{Drill, ca_secret};
use super::traffic::{Connections, connect, without_a_failed_call};

/// The CA that signs, as the Secret has it.
fn stored_ca(drill: &Drill) -> Option<String> {
    let text = BASE64_STANDARD.decode(drill.get(&ca_secret())?.text("/data/ca.crt")).ok()?;
    String::from_utf8(text).ok().filter(|text| !text.is_empty())
}

fn await_serving(replicas: &[Guard], ca: &str) {
    wait_until("a certificate from the CA", || replicas.iter().all(|replica| connect(replica, ca).is_ok()));
}

fn ca(name: &str, life: time::Duration) -> CertifiedIssuer<'static, KeyPair> {
    let (mut params, now) = (CertificateParams::default(), time::OffsetDateTime::now_utc());
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, name);
    (params.not_before, params.not_after) = (now - time::Duration::DAY, now + life);
    CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
}

fn change_secret(drill: &Drill, change: Value) {
    drill.patch(&ca_secret(), change, ADMIN).assert_ok();
}

#[test]
fn replicas_that_start_at_once_share_one_ca() {
    let drill = Drill::without_guard(json!({}));
    drill.discard(&ca_secret());
    let replicas = [(); 3].map(|()| drill.replica(&[]));
    drill.bring_up(&replicas.each_ref());
    let ca = stored_ca(&drill).unwrap();
    for replica in &replicas {
        connect(replica, &ca).unwrap();
        assert_eq!(replica.log().matches("certificate in use").count(), 1);
    }
    assert!(drill.ca_bundle().contains(&ca));
}

#[test]
fn a_deleted_or_spoilt_ca_comes_back_and_an_emptied_one_is_replaced_with_no_failed_handshake() {
    let drill = Drill::without_guard(json!({}));
    let replicas = [(); 2].map(|()| drill.replica(&[]));
    drill.bring_up(&replicas.each_ref());
    let old = stored_ca(&drill).unwrap();
    without_a_failed_call(&drill, Connections::Fresh, || {
        change_secret(&drill, json!({"stringData": {"ca.key": "spoilt"}}));
        let is_alarm = |record: &Value| record["level"] == "ERROR" && record.text("/error").contains("ca.key");
        wait_until("an error in the log", || replicas[0].log_records().iter().any(is_alarm));
        drill.discard(&ca_secret());
        assert_eq!(wait_for("the Secret", || stored_ca(&drill)), old);

        change_secret(&drill, json!({"data": null}));
        let new = wait_for("a new CA", || stored_ca(&drill));
        assert_ne!(new, old);
        await_serving(&replicas, &new);
    });
}

#[test]
fn a_ca_near_its_end_is_renewed_with_no_failed_handshake() {
    let drill = Drill::without_guard(json!({}));
    let ending = ca("ending", time::Duration::HOUR);
    let entries = json!({"ca.crt": ending.pem(), "ca.key": ending.key().serialize_pem()});
    drill.discard(&ca_secret());
    drill.make(&ca_secret().with(json!({"stringData": entries})));
    let replicas = [(); 2].map(|()| drill.replica(&[]));
    drill.bring_up(&replicas.each_ref());
    await_serving(&replicas, &ending.pem());
    without_a_failed_call(&drill, Connections::Fresh, || {
        wait_until("a successor", || {
            drill.get(&ca_secret()).is_some_and(|secret| secret["data"]["next.crt"].is_string())
        });
        // The successor signs after ten minutes. A call brings each replica the time.
        drill.proxy().skew_clock(11 * 60);
        let new = wait_for("the switch", || stored_ca(&drill).filter(|ca| *ca != ending.pem()));
        await_serving(&replicas, &new);
    });
}

/// Replaces the files as the kubelet does, by swapping one symlink. Without `sound`, the key is another's.
fn mount(drill: &Drill, link: &Path, ca: &CertifiedIssuer<KeyPair>, sound: bool) {
    let (folder, key) = (drill.unique("mounted"), KeyPair::generate().unwrap());
    let leaf = CertificateParams::new(["127.0.0.1".into()]).unwrap().signed_by(&key, ca).unwrap();
    let key = if sound { key } else { KeyPair::generate().unwrap() };
    for (name, text) in [("ca.crt", ca.pem()), ("tls.crt", leaf.pem()), ("tls.key", key.serialize_pem())] {
        drill.write(&format!("{folder}/{name}"), &text);
    }
    std::os::unix::fs::symlink(folder, link.with_extension("new")).unwrap();
    std::fs::rename(link.with_extension("new"), link).unwrap();
}

#[test]
fn mounted_files_are_swapped_one_replica_at_a_time_and_a_bad_pair_keeps_the_last_good() {
    let drill = Drill::without_guard(json!({}));
    let [old, new] = ["old", "new"].map(|name| ca(name, time::Duration::WEEK));
    let links = [(); 2].map(|()| drill.dir().join(drill.unique("volume")));
    let replicas = links.each_ref().map(|link| {
        mount(&drill, link, &old, true);
        let [certificate, key] = ["tls.crt", "tls.key"].map(|name| link.join(name).display().to_string());
        drill.replica(&["--tls-cert", &certificate, "--tls-key", &key])
    });
    drill.bring_up(&replicas.each_ref());
    without_a_failed_call(&drill, Connections::Fresh, || {
        mount(&drill, &links[0], &old, true);
        wait_until("the renewed leaf", || replicas[0].log().matches("certificate in use").count() == 2);
        mount(&drill, &links[0], &new, true);
        await_serving(&replicas[..1], &new.pem());
        let during = drill.ca_bundle();

        mount(&drill, &links[1], &new, false);
        wait_until("an error in the log", || replicas[1].log().contains("it is not the key of the first certificate"));
        connect(&replicas[1], &old.pem()).unwrap();
        mount(&drill, &links[1], &new, true);
        await_serving(&replicas, &new.pem());
        assert_eq!(drill.ca_bundle(), during, "the replicas disagree on the bundle");
    });
}
