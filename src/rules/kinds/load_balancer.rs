//! A load balancer may go while it has no address.

use crate::{
    model::{Facts, Finding, Object, Reason},
    rules::{
        case::{Case, Read},
        scope::Scope,
        words::some,
    },
};

pub fn examine(_: &Case, _: Scope, service: &Object) -> Read<Vec<Finding>> {
    Ok(match service.facts() {
        Some(Facts::LoadBalancer { addresses }) if !addresses.is_empty() => {
            let text = format!(
                "{} is a load balancer at {}. That address would be released, and a new Service gets another.",
                service.id,
                some(addresses, 4, 0)
            );
            vec![Finding::new(Reason::AddressLoss, text)]
        }
        _ => Vec::new(),
    })
}
