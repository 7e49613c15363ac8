use std::{sync::Arc, time::Duration};

use rustls::client::{WebPkiServerVerifier, danger::ServerCertVerifier};
use rustls::pki_types::{ServerName, UnixTime};

use super::*;

const NAME: &str = "prune-guard.guard.svc";

fn start() -> Timestamp {
    "2027-01-01T00:00:00Z".parse().unwrap()
}

fn leaf(authority: &Authority, now: Timestamp) -> Leaf {
    authority.sign(&[NAME.into()], now).unwrap()
}

fn living_for(life: SignedDuration) -> Authority {
    Authority { current: Signer::generate(start(), life).unwrap(), stage: Stage::Steady }
}

fn trusts(bundle: &str, leaf: &Leaf, name: &str, now: Timestamp) -> bool {
    let mut roots = rustls::RootCertStore::empty();
    for ca in Certificate::read_all(bundle.as_bytes()).unwrap() {
        roots.add(ca.der).unwrap();
    }
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let verifier = WebPkiServerVerifier::builder_with_provider(roots.into(), provider).build().unwrap();
    let der = &Certificate::read_all(leaf.certificate_pem.as_bytes()).unwrap()[0].der;
    let now = UnixTime::since_unix_epoch(Duration::from_secs(now.as_second() as u64));
    verifier.verify_server_cert(der, &[], &ServerName::try_from(name).unwrap(), &[], now).is_ok()
}

/// The due step, taken through the Secret as another replica would see it.
fn step(authority: &Authority, now: Timestamp) -> Authority {
    assert_eq!(authority.advance(now - SignedDuration::from_secs(1)).unwrap(), None, "a step came early");
    let next = authority.advance(now).unwrap().expect("a step is due");
    assert_eq!(Authority::from_secret(&next.to_secret()).unwrap(), next);
    next
}

#[test]
fn a_leaf_is_good_for_its_names_for_a_day_even_on_a_slow_clock() {
    let authority = Authority::generate(start()).unwrap();
    let leaf = authority.sign(&[NAME.into(), "127.0.0.1".into(), "[::1]".into()], start()).unwrap();
    let bundle = authority.bundle();
    for name in [NAME, "127.0.0.1", "::1"] {
        assert!(trusts(&bundle, &leaf, name, start() - SignedDuration::from_mins(59)), "{name}");
    }
    assert!(!trusts(&bundle, &leaf, "other.guard.svc", start()));
    assert!(!trusts(&bundle, &leaf, NAME, start() + SignedDuration::from_hours(25)));
    assert_eq!(leaf.renew_at, start() + SignedDuration::from_hours(16));
    assert_eq!(leaf.issuer_pem, bundle);
}

#[test]
fn renewal_never_leaves_a_living_leaf_untrusted() {
    for life in [CA_LIFE, SignedDuration::from_hours(3), SignedDuration::from_mins(40)] {
        let old = living_for(life);
        let due = two_thirds(start() - CLOCK_SKEW, start() + life);
        let staged = step(&old, due);
        assert_eq!(
            staged.to_secret().keys().collect::<Vec<_>>(),
            ["ca.crt", "ca.key", "next-step", "next.crt", "next.key"]
        );
        assert!(trusts(&old.bundle(), &leaf(&staged, due), NAME, due), "the old CA still signs");

        let switch = due + SPREAD;
        let last_old_leaf = leaf(&staged, switch);
        let retiring = step(&staged, switch);
        assert_eq!(retiring.bundle(), staged.bundle());
        assert!(trusts(&staged.bundle(), &leaf(&retiring, switch), NAME, switch));
        assert!(!trusts(&old.bundle(), &leaf(&retiring, switch), NAME, switch), "the successor signs");
        assert!(trusts(&retiring.bundle(), &last_old_leaf, NAME, switch));

        let end = retiring.to_secret()[NEXT_STEP].parse().unwrap();
        assert!(end >= last_old_leaf.not_after);
        let renewed = step(&retiring, end);
        assert_eq!(renewed.bundle(), leaf(&renewed, end).issuer_pem);
        assert_eq!(renewed.advance(end).unwrap(), None);
    }
}

#[test]
fn a_ca_with_minutes_left_hands_over_before_it_expires() {
    let staged = living_for(SignedDuration::from_mins(2)).advance(start()).unwrap().unwrap();
    assert_eq!(leaf(&staged, start()).not_after, start() + SignedDuration::from_mins(2));
    let switch = start() + SignedDuration::from_mins(1);
    assert_eq!(leaf(&step(&staged, switch), switch).not_after, switch + LEAF_LIFE);
}

#[test]
fn an_expired_ca_signs_nothing_and_is_replaced_at_once() {
    let (old, now) = (living_for(LEAF_LIFE), start() + LEAF_LIFE);
    assert!(matches!(old.sign(&[NAME.into()], now), Err(AuthorityError::NotValidNow { .. })));
    let new = old.advance(now).unwrap().unwrap();
    assert!(trusts(&new.bundle(), &leaf(&new, now), NAME, now));
    assert!(!new.bundle().contains(&old.bundle()));
}

#[test]
fn a_users_file_is_kept_whole_and_its_key_is_never_shown() {
    let mut data = Authority::generate(start()).unwrap().to_secret();
    let (clean, other) = (data["ca.crt"].clone(), Authority::generate(start()).unwrap().bundle());
    data.insert("ca.crt".into(), format!("\u{FEFF}{other}{}{clean}", data["ca.key"]).replace('\n', "\r\n"));
    let authority = Authority::from_secret(&data).unwrap();
    assert_eq!(authority.bundle(), clean);
    assert_eq!(authority.to_secret(), data);
    assert!(!format!("{authority:?}{:?}", leaf(&authority, start())).contains("PRIVATE"));
}

#[test]
fn a_bad_secret_names_the_entry_and_the_cause() {
    let authority = Authority::generate(start()).unwrap();
    let (good, leaf) = (authority.to_secret(), leaf(&authority, start()));
    let cases: [(&[(&str, &str)], &str); 7] = [
        (&[("ca.crt", "")], "ca.crt in the CA's Secret: there is no PEM certificate"),
        (&[("ca.crt", &good["ca.crt"][..100])], "ca.crt in the CA's Secret: a PEM block is damaged"),
        (&[("ca.key", "hello")], "ca.key in the CA's Secret: there is no unencrypted PEM private key"),
        (&[("ca.key", &leaf.key_pem)], "ca.key in the CA's Secret: it is not the key of ca.crt"),
        (&[("ca.crt", &leaf.certificate_pem), ("ca.key", &leaf.key_pem)], "ca.crt in the CA's Secret: it is not a CA"),
        (&[("next.crt", &good["ca.crt"])], "next.key in the CA's Secret: it is missing"),
        (&[("previous.crt", &good["ca.crt"]), ("next-step", "soon")], "next-step in the CA's Secret: it is not a time"),
    ];
    for (changes, message) in cases {
        let mut data = good.clone();
        data.extend(changes.iter().map(|(name, text)| (name.to_string(), text.to_string())));
        let error = Authority::from_secret(&data).unwrap_err().to_string();
        assert!(error.starts_with(message), "{error}");
    }
}

#[test]
fn refuses_names_that_no_certificate_can_hold() {
    let authority = Authority::generate(start()).unwrap();
    assert!(matches!(authority.sign(&[], start()), Err(AuthorityError::NoNames)));
    for name in ["", "gärd.example"] {
        assert!(matches!(authority.sign(&[name.into()], start()), Err(AuthorityError::Name(_))), "{name}");
    }
}
