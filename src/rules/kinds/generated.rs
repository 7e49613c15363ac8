//! ExternalSecrets, Certificates and their Secrets may go if nothing is left without the Secret.

use crate::{
    model::{Facts, Finding, Object, ObjectId, Reason, kinds, policy::GENERATED_SECRET_LABELS},
    rules::{
        case::{Case, Read, all},
        scope::Scope,
        words::some,
    },
};

pub fn examine_secret(case: &Case, scope: Scope, secret: &Object) -> Read<Vec<Finding>> {
    if rewritten(case, scope, secret)? {
        return Ok(Vec::new());
    }
    in_use(case, scope, &secret.id, |users| {
        format!("{} is in use by {users}, and nothing will write it again.", secret.id)
    })
}

pub fn examine_maker(case: &Case, scope: Scope, maker: &Object) -> Read<Vec<Finding>> {
    let Some(Facts::Maker { secret, .. }) = maker.facts() else { return Ok(Vec::new()) };
    let secret = kinds::SECRET.id(maker.id.namespace(), secret);
    in_use(case, scope, &secret, |users| format!("{} keeps {secret} up to date, which is in use by {users}.", maker.id))
}

/// Whether the object is a generated Secret whose maker stays and will write it again.
pub fn rewritten(case: &Case, scope: Scope, secret: &Object) -> Read<bool> {
    let labels = GENERATED_SECRET_LABELS
        .iter()
        .filter(|(label, _)| secret.id.is(kinds::SECRET) && secret.labels.get(label).is_some());
    let makers = all(labels.map(|(_, kind)| case.list(*kind, secret.id.namespace(), "")))?;
    Ok(makers.into_iter().flatten().any(|maker| {
        scope.stays(maker)
            && matches!(maker.facts(), Some(Facts::Maker { secret: name, rewrites: true }) if name == secret.id.name())
    }))
}

fn in_use(case: &Case, scope: Scope, secret: &ObjectId, text: impl Fn(String) -> String) -> Read<Vec<Finding>> {
    let users = scope.users(case, secret)?;
    let finding = || Finding::new(Reason::InUse, text(some(users.iter().map(|(user, _)| &user.id), 3, 0)));
    Ok(Vec::from_iter((!users.is_empty()).then(finding)))
}
