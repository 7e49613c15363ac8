//! A made-up cluster of any size: owners of 50 objects each, a third each under Argo CD, Flux and Helm.

use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use harness::{Object, Scene, objects, users::ADMIN};
use serde_json::{Value, json};

pub const OBJECTS_PER_OWNER: usize = 50;

fn custom_group(number: usize) -> String {
    format!("g{}.bench.example.com/v1", number / 10)
}

pub fn add_crd(scene: &Scene, number: usize) {
    scene.make(&objects::crd(&custom_group(number), &format!("Kind{number}")));
}

/// Its own Namespace, with 5 Deployments and their Services, 2 claims, 2 accounts, 5 custom resources of one of the
/// first `crds` kinds, 10 Secrets and 20 ConfigMaps.
pub fn add_owner(scene: &Scene, number: usize, crds: usize) {
    let name = &format!("app-{number}");
    let several = |count, stem: &str, make: &dyn Fn(&str) -> Value| {
        (0..count).map(|at| make(&format!("{name}-{stem}-{at}"))).collect::<Vec<_>>()
    };
    let (maps, kind) = (several(20, "config", &|map| objects::configmap(map, name)), number % crds);
    let members = [
        vec![objects::namespace(name)],
        several(5, "web", &|web| objects::deployment(web, name).mounting(&maps[0])),
        several(5, "web", &|web| objects::service(web, name).with(json!({"spec": {"clusterIP": "None"}}))),
        several(2, "data", &|claim| objects::pvc(claim, name)),
        several(2, "account", &|account| objects::object("v1", "ServiceAccount", account, name)),
        several(5, "custom", &|custom| objects::object(&custom_group(kind), &format!("Kind{kind}"), custom, name)),
        several(10, "secret", &|secret| objects::secret(secret, name, "value")),
        maps.clone(),
    ]
    .concat();
    assert_eq!(members.len(), OBJECTS_PER_OWNER);
    for member in members.iter().cloned() {
        let marked = match number % 3 {
            0 => {
                let id = format!("{name}:{}/{}:{name}/{}", member.group(), member.kind(), member.name());
                member.annotated("argocd.argoproj.io/tracking-id", &id)
            }
            1 => member
                .labelled("kustomize.toolkit.fluxcd.io/name", name)
                .labelled("kustomize.toolkit.fluxcd.io/namespace", "flux-system"),
            _ => member.annotated("meta.helm.sh/release-name", name).annotated("meta.helm.sh/release-namespace", name),
        };
        scene.try_create(&marked, ADMIN).assert_ok();
    }
    match number % 3 {
        0 => scene.argo_application(name, &members, &[], json!({})),
        1 => scene.flux_kustomization(name, &members, json!({})),
        _ => scene.make(&helm_record(name, &members)),
    };
}

fn helm_record(name: &str, members: &[Value]) -> Value {
    let manifest: String =
        members.iter().map(|member| format!("---\n{}", serde_saphyr::to_string(member).unwrap())).collect();
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    gzip.write_all(json!({"name": name, "namespace": name, "version": 1, "manifest": manifest}).to_string().as_bytes())
        .unwrap();
    objects::object("v1", "Secret", &format!("sh.helm.release.v1.{name}.v1"), name).with(json!({
        "metadata": {"labels": {"owner": "helm", "name": name, "status": "deployed", "version": "1"}},
        "type": "helm.sh/release.v1",
        "stringData": {"release": BASE64_STANDARD.encode(gzip.finish().unwrap())},
    }))
}
