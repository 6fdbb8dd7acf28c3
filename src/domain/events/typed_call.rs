//! The least call that an endpoint reads as one event of a given type, for the tester.

use serde_json::{Value, json};

use super::locator::{Locator, get_or_create};
use super::{EndpointSpec, Format};
use crate::domain::query::Query;
use crate::domain::time::Timestamp;

impl EndpointSpec {
    /// Headers, a query and a body. Where a pointer has alternatives, the value goes to the first, or with `at_last` to the last.
    pub fn call_of_type(
        &self,
        kind: &str,
        id: &str,
        at: Timestamp,
        at_last: bool,
    ) -> (Vec<(String, String)>, Query, Value) {
        let mut parameters = Vec::new();
        let (mut headers, mut event, time) = (Vec::new(), json!({ "sample": id }), at.to_string());
        if self.format == Format::CloudEvents {
            event = json!({ "specversion": "1.0", "id": id, "source": id });
        }
        let keys = [&self.id_pointer, &self.subject_pointer, &self.scope_pointer];
        let keys = keys.into_iter().flat_map(|locators| locators.entries()).map(|entry| (entry, id));
        let others = keys.chain(self.time_pointer.entries().map(|entry| (entry, time.as_str())));
        // A key that shares a place with the type has no value of its own there.
        let is_of_the_type = |place: &Locator| self.type_pointer.places().any(|of_type| of_type == place);
        let others = others.filter(|(entry, _)| !entry.iter().any(is_of_the_type));
        // The type goes last, so that it survives where one pointer leads through another.
        for (entry, value) in others.chain(self.type_pointer.entries().zip(self.parts_of(kind))) {
            let is_fixed = |place: &&Locator| matches!(place, Locator::Text(_));
            if entry.iter().any(|place| matches!(place, Locator::Text(text) if text == value)) {
                continue;
            }
            // A type that the sender gives as a number goes only where it does so.
            let numbered = entry.iter().find_map(|place| {
                let (number, _) = self.type_names(place).iter().find(|(_, name)| *name == value)?;
                Some((place, Value::from(*number)))
            });
            let mut places = entry.iter().filter(|place| !is_fixed(place));
            let chosen = if at_last { places.next_back() } else { places.next() };
            let (place, written) =
                numbered.map_or((chosen, value.into()), |(place, number)| (Some(place), number));
            match place {
                Some(Locator::Body(pointer)) if !pointer.members().is_empty() => {
                    *get_or_create(&mut event, &pointer.members()) = written;
                }
                Some(Locator::Header(name)) => headers.insert(0, (name.clone(), value.to_owned())),
                Some(Locator::Query(name)) => parameters.push((name.as_str(), value)),
                _ => {}
            }
        }
        let query = Query::from_iter(parameters);
        let Some(Locator::Body(list)) = self.items_pointer.places().next() else {
            return (headers, query, event);
        };
        let mut body = json!({});
        *get_or_create(&mut body, &list.members()) = json!([event]);
        (headers, query, body)
    }

    /// The headers in which a sender names this type, if it names it in any.
    pub fn headers_of_type(&self, kind: &str) -> Vec<(String, String)> {
        let named = |(entry, part): (&[Locator], &str)| match entry.first() {
            Some(Locator::Header(name)) => Some((name.clone(), part.to_owned())),
            _ => None,
        };
        self.type_pointer.entries().zip(self.parts_of(kind)).filter_map(named).collect()
    }

    fn parts_of<'k>(&self, kind: &'k str) -> Vec<&'k str> {
        kind.splitn(self.type_pointer.entries().count(), '.').collect()
    }

    /// Puts the tenant where the endpoint looks for it in a change.
    pub fn with_tenant(&self, mut change: Value, tenant: Option<String>) -> Value {
        if let (Some(Locator::Body(pointer)), Some(tenant)) = (self.tenant_pointer.places().next(), tenant) {
            *get_or_create(&mut change, &pointer.members()) = tenant.into();
        }
        change
    }
}
