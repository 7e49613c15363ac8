//! Label selectors, as the guard's own listings write them.

use crate::model::Pairs;

pub struct Selector<'a>(Vec<Requirement<'a>>);

struct Requirement<'a> {
    key: &'a str,
    /// Any value, if `None`.
    values: Option<Vec<&'a str>>,
    negated: bool,
}

impl<'a> Selector<'a> {
    pub fn parse(text: &'a str) -> Self {
        let mut in_set = false;
        let separates = move |character| {
            in_set = (in_set || character == '(') && character != ')';
            character == ',' && !in_set
        };
        Self(text.split(separates).map(str::trim).filter(|term| !term.is_empty()).map(Requirement::parse).collect())
    }

    pub fn matches(&self, labels: &Pairs) -> bool {
        self.0.iter().all(|Requirement { key, values, negated }| {
            labels.get(key).is_some_and(|value| values.as_ref().is_none_or(|values| values.contains(&value)))
                != *negated
        })
    }
}

impl<'a> Requirement<'a> {
    fn parse(term: &'a str) -> Self {
        for (operator, negated) in [(" notin ", true), (" in ", false), ("!=", true), ("==", false), ("=", false)] {
            if let Some((key, values)) = term.split_once(operator) {
                let values = values.trim_matches(['(', ')', ' ']).split(',').map(str::trim).collect();
                return Self { key: key.trim(), values: Some(values), negated };
            }
        }
        Self { key: term.trim_start_matches('!'), values: None, negated: term.starts_with('!') }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn selects_as_the_api_server_does() {
        let labels: Pairs = [("owner", "helm"), ("status", "deployed")].into_iter().collect();
        let matching =
            ["", "owner", "!x", "owner==helm", "x!=1", "x notin (a)", "status in (failed, deployed),owner=helm"];
        let others = ["x", "!owner", "owner=", "owner!=helm", "x in (a)", "owner=helm,status notin (failed,deployed)"];
        for text in matching {
            assert!(Selector::parse(text).matches(&labels), "{text}");
        }
        for text in others {
            assert!(!Selector::parse(text).matches(&labels), "{text}");
        }
    }
}
