//! The same verdicts, before anything is tried. It looks at what the scenes on cascades and sharing left.

use crate::stage::Stage;

pub fn play(stage: &Stage) {
    stage.say("`explain` gives the verdict on a delete, with every relation behind it.");
    stage.prints("prune-guard explain statefulset/index -n search", 1, &["CascadeUnsafe", "data-index-0"]);

    stage.say("`plan` judges a render before it is merged, so CI could have told the platform team.");
    stage.prints(
        "helm template platform ./platform --set trustBundle=false | prune-guard plan release/platform -n payments -f -",
        1,
        &["trust-bundle", "SharedResource"],
    );
}
