//! A service account, as named on the command line.

use std::fmt;

use anyhow::{Result, bail, ensure};

const USER_PREFIX: &str = "system:serviceaccount:";

/// Both parts are valid Kubernetes names, so they are safe in a URL, a header and a printed command.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Account {
    pub namespace: String,
    pub name: String,
}

impl Account {
    /// Reads `sa/NAME`, in `namespace`, or the user name that audit logs show.
    pub fn parse(text: &str, namespace: &str) -> Result<Self> {
        let (namespace, name) = if let Some(parts) = text.strip_prefix(USER_PREFIX).and_then(|it| it.split_once(':')) {
            parts
        } else if let Some((kind, name)) = text.split_once('/')
            && ["sa", "serviceaccount", "serviceaccounts"].contains(&kind.to_ascii_lowercase().as_str())
        {
            (namespace, name)
        } else {
            bail!("{text:?} is not a service account: write sa/NAME or {USER_PREFIX}NAMESPACE:NAME");
        };
        ensure!(namespace.len() <= 63 && is_label(namespace), "{namespace:?} is not a valid namespace name");
        ensure!(name.len() <= 253 && name.split('.').all(is_label), "{name:?} is not a valid service account name");
        Ok(Self { namespace: namespace.to_owned(), name: name.to_owned() })
    }

    pub fn user(&self) -> String {
        format!("{USER_PREFIX}{}:{}", self.namespace, self.name)
    }

    /// Another account of the same namespace. It need not exist to be impersonated.
    pub fn neighbour(&self) -> Self {
        let name = if self.name == "default" { "neighbour" } else { "default" };
        Self { namespace: self.namespace.clone(), name: name.to_owned() }
    }
}

impl fmt::Display for Account {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}/{}", self.namespace, self.name)
    }
}

fn is_label(text: &str) -> bool {
    let plain = text.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
    plain && !text.is_empty() && !text.starts_with('-') && !text.ends_with('-')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_kubectl_names_and_user_names() {
        for text in ["sa/a.b", "ServiceAccount/a.b", "serviceaccounts/a.b"] {
            assert_eq!(Account::parse(text, "ops").unwrap().user(), "system:serviceaccount:ops:a.b");
        }
        assert_eq!(Account::parse("system:serviceaccount:ci:bot", "ops").unwrap().to_string(), "ci/bot");
    }

    #[test]
    fn refuses_anything_else_above_all_a_wildcard() {
        for text in ["bot", "deploy/bot", "sa/", "sa/*", "sa/Bot", "sa/a/b", "sa/a\nb", "system:serviceaccount:a.b:c"] {
            assert!(Account::parse(text, "ops").is_err(), "{text}");
        }
    }
}
