//! The price of one model, as fields of the form that names the model.

use super::prices::Rate;
use crate::domain::prices::Price;
use crate::pages::prelude::*;

/// Each member of a price, with its label and its help.
pub const MEMBERS: [(&str, &str, &str); 4] = [
    ("input", "Input", ""),
    ("output", "Output", ""),
    (
        "cacheRead",
        "Cache read",
        "Most of a long conversation's input. Left empty, it costs as much as input.",
    ),
    ("cacheWrite", "Cache write", "Left empty, it costs 1.25 times input."),
];

#[derive(Template)]
#[template(path = "admin/price_fields.html")]
pub struct PriceFields<'a> {
    pub form: &'a Form,
}

impl PriceFields<'_> {
    /// A refusal of the price as a whole is shown under its first field.
    fn error(&self, member: &str) -> String {
        let own = self.form.error(member);
        if own.is_empty() && member == MEMBERS[0].0 { self.form.error("price") } else { own }
    }
}

pub fn fill(form: &mut Form, price: Option<Price>) {
    let saved = json!(price);
    MEMBERS.iter().for_each(|(member, ..)| form.append(*member, plain(&saved[*member])));
}

/// With every field blank, the model keeps the price that it has.
pub fn read(form: &Form) -> Result<Option<Price>> {
    if MEMBERS.iter().all(|(member, ..)| form.text(member).is_empty()) {
        return Ok(None);
    }
    Ok(Some(Price {
        input: form.required::<Rate>("input")?.0,
        output: form.required::<Rate>("output")?.0,
        cache_read: form.optional::<Rate>("cacheRead")?.map(|rate| rate.0),
        cache_write: form.optional::<Rate>("cacheWrite")?.map(|rate| rate.0),
    }))
}
