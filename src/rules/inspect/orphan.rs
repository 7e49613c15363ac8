//! An orphan is marked, but in no inventory: its deployer made it and will never touch it again.

use crate::{
    deployers,
    model::{Object, Proof, kinds, policy::GENERATED_SECRET_LABELS},
    rules::ownership::OwnerLink,
};

/// The owner that the object's marks name, if the object is an orphan. `links` are those of [`links`].
///
/// [`links`]: crate::rules::ownership::owner_links
pub fn orphaned<'a>(object: &Object, links: &'a [OwnerLink]) -> Option<&'a OwnerLink> {
    // Controllers copy labels to what they make, and Endpoints do not even name a parent.
    let made_by_controller = !object.parents.is_empty()
        || object.id.is(kinds::ENDPOINTS)
        || GENERATED_SECRET_LABELS.iter().any(|(label, _)| object.labels.get(label).is_some());
    let hook = deployers::is_hook(object);
    // An owner that cannot be seen or read may well list it.
    let accounted = |link: &OwnerLink| {
        link.listed || link.elsewhere || link.wants(object) || link.owner.as_ref().is_some_and(|it| it.broken.is_some())
    };
    if object.terminating() || made_by_controller || hook || links.iter().any(accounted) {
        return None;
    }
    // A chart's `crds/` and the HelmChart that fetches it get a HelmRelease's labels, and are in no release.
    let of_chart = object.id.is(kinds::CRD) || object.id.is(kinds::HELM_CHART);
    let beside_release = |link: &OwnerLink| of_chart && link.owner.as_ref().is_some_and(|it| it.release.is_some());
    links.iter().find(|link| matches!(link.proof, Some(Proof::Exact | Proof::Plain)) && !beside_release(link))
}
