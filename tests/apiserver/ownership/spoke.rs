//! A cluster without Argo CD: managed from a hub, with deployers that arrive later, and with its own policy.

use harness::{Object, objects::*, users::*};
use serde_json::json;

use super::support::*;

#[test]
fn a_hub_prunes_untouched_and_is_still_kept_from_data_and_from_other_owners() {
    let scene = &*private();
    let ns = scene.namespace("spoke");
    let (ca, own) = (configmap("ca", &ns), configmap("own", &ns));
    let binding = cluster_role_binding(&ns, "view", json!({"kind": "User", "name": "reader"}));
    let routine =
        [own.clone(), idle("web", &ns).mounting(&own), pvc("unbound", &ns), load_balancer("new", &ns), binding];
    routine.iter().chain([&ca]).for_each(|object| drop(scene.argo_apply("shop", object)));
    scene.argo_apply("billing", &idle("billing", &ns).mounting(&ca));
    says(&refused_soon(scene, &ca, "SharedResource", HUB), &["Application billing mounts it"]);
    routine.iter().for_each(|object| untouched(scene, object, HUB));
    scene.refused(&argo_claim(scene, "shop", &pvc("db", &ns), "Delete"), "DataLoss", HUB);

    let labelled = |name| pvc(name, &ns).labelled("app.kubernetes.io/instance", "shop");
    untouched(scene, &scene.make_as(&labelled("applied"), HUB, "argocd-controller"), HUB);
    scene.refused(&scene.make_as(&labelled("inherited"), OPERATOR, "operator"), "UnknownOwner", HUB);
}

#[test]
fn an_account_that_the_policy_lists_is_a_deployer() {
    let scene = &*private();
    let ns = scene.namespace("impersonated");
    let kept =
        scene.argo_apply("shop", &configmap("kept", &ns).annotated("argocd.argoproj.io/sync-options", "Prune=false"));
    scene.refused(&kept, "Locked", TENANT);
    untouched(scene, &scene.argo_apply("shop", &pvc("db", &ns)), TENANT);
    untouched(scene, &kept, CI);
}

#[test]
fn a_shared_record_names_consumers_that_the_cluster_does_not_show() {
    let scene = &*private();
    let ns = scene.namespace("records");
    let message = scene.refused(&scene.make(&configmap("trust-bundle", &ns)), "SharedResource", DEV_A);
    says(&message, &["shop", "billing", "shared record", "Ask platform"]);
    untouched(scene, &scene.make(&configmap("other-bundle", &ns)), DEV_A);
    let rule =
        object("networking.k8s.io/v1", "NetworkPolicy", "egress", &ns).with(json!({"spec": {"podSelector": {}}}));
    scene.refused(&scene.make(&rule), "SharedResource", DEV_A);
}

#[test]
fn a_deployer_installed_later_is_picked_up_and_its_admitted_cascade_outlasts_approval_and_restart() {
    let scene = &*private();
    let ns = scene.namespace("later");
    assert!(!scene.registration().to_string().contains("kustomizations"));
    scene.make(&namespace("flux-system"));
    scene.make(&crd_with_status("kustomize.toolkit.fluxcd.io/v1", "Kustomization"));
    let members =
        [flux_claim(scene, &ns, &pvc("db", &ns), "Delete"), scene.flux_apply(&ns, &load_balancer("web", &ns))];
    scene.address(&members[1]);
    let root = cascading(scene, &ns, &members, json!({}));
    says(&refused_soon(scene, &root, "CascadeUnsafe", DEV_A), &["DataLoss", "AddressLoss"]);
    let bystander = flux_claim(scene, "other", &pvc("bystander", &ns), "Delete");
    scene.flux_kustomization("other", &[bystander.clone(), configmap("kept", &ns)], json!({}));

    let approved = approval(scene, &root);
    scene.passes(&root, DEV_A);
    scene.passes(&approved, ADMIN);
    scene.guard.restart();
    scene.refused(&members[0], "DataLoss", DEV_A);
    members.iter().for_each(|member| untouched(scene, member, FLUX));
    scene.refused(&bystander, "DataLoss", FLUX);
}
