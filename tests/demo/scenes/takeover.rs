//! A forced apply takes an image from the Helm release that owns it.

use harness::{Object, Program, objects, users::DEV_B};

use crate::stage::Stage;

const FORCE: &str = "kubectl apply --server-side --force-conflicts -f hotfix.json";

pub fn play(stage: &Stage) {
    let web = objects::deployment("web", "checkout");
    stage.make(&objects::namespace("checkout"));
    stage.helm_release(Program::Helm4, "checkout", "checkout", std::slice::from_ref(&web), DEV_B).assert_ok();
    stage.write("hotfix.json", &web.to_string().replace("app:1", "app:hotfix"));
    let image =
        || stage.get(&web).expect("the Deployment is gone").text("/spec/template/spec/containers/0/image").to_owned();

    stage.say("A hotfix forces its image over the one that a Helm release set.");
    let refusal = stage.is_refused(FORCE, "FieldTakeover");
    assert_eq!(image(), "app:1");

    stage.say("The approval covers that one field, and records whom to hand it back to, and when.");
    stage.paste(&refusal, "hotfix until the next release");
    stage.succeeds(FORCE);
    assert_eq!(image(), "app:hotfix");
}
