//! Bodies whose events must be put together or taken apart before the pointers can read them.

use serde_json::Value;

use super::{EndpointSpec, Format, cloudevents};
use crate::domain::headers::Headers;
use crate::domain::payload::MAX_BODY_BYTES;
use crate::domain::problem::{Code, Result};

impl EndpointSpec {
    /// The body to read events from, if that is not the body as it came.
    pub fn unfolded(&self, headers: &Headers, body: &Value) -> Result<Option<Value>> {
        if self.format == Format::CloudEvents {
            let is_only_data = cloudevents::is_binary(headers) && !cloudevents::is_whole(body);
            return is_only_data
                .then(|| self.with_attributes(headers, Some(("data", body.clone()))))
                .transpose();
        }
        let Some(sender) = self.preset.map(|preset| preset.definition()) else { return Ok(None) };
        let ([place], false) = (sender.items, sender.inner_lists.is_empty()) else { return Ok(None) };
        let has_several = |item: &Value| sender.inner_lists.iter().any(|list| length(item, list) > 1);
        let items =
            body.pointer(place).and_then(Value::as_array).filter(|items| items.iter().any(has_several));
        let Some(items) = items.filter(|_| self.items_pointer.written() == sender.items) else {
            return Ok(None);
        };

        let (mut items, mut room) = (items.clone(), MAX_BODY_BYTES);
        for list in sender.inner_lists {
            let split: Result<Vec<_>> = items.into_iter().map(|item| split(item, list, &mut room)).collect();
            items = split?.into_iter().flatten().collect();
        }
        let mut unfolded = body.clone();
        if let Some(list) = unfolded.pointer_mut(place) {
            *list = items.into();
        }
        Ok(Some(unfolded))
    }
}

fn length(item: &Value, list: &str) -> usize {
    item.pointer(list).and_then(Value::as_array).map_or(0, Vec::len)
}

/// A copy of the item for each element of its list, with only that element. `room` is how many bytes may yet be copied.
fn split(mut item: Value, list: &str, room: &mut usize) -> Result<Vec<Value>> {
    let Some(elements) =
        item.pointer_mut(list).and_then(Value::as_array_mut).filter(|elements| elements.len() > 1)
    else {
        return Ok(vec![item]);
    };
    let elements = std::mem::take(elements);
    *room = room.checked_sub(item.to_string().len().saturating_mul(elements.len())).ok_or_else(|| {
        Code::InvalidEvent
            .because("The body's events would be over 25 MB, each with the entry around it. Send fewer.")
    })?;
    let with_only = |element: Value| {
        let mut copy = item.clone();
        if let Some(place) = copy.pointer_mut(list) {
            *place = Value::Array(vec![element]);
        }
        copy
    };
    Ok(elements.into_iter().map(with_only).collect())
}
