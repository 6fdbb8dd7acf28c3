//! A form or a query as webhook reads it: a repeated name keeps its first value, and bytes stay as they are.

use percent_encoding::percent_decode;

use super::node::{Members, Node};
use crate::domain::problem::{Code, Result};

pub const MAX_FIELDS: usize = 100_000;

pub struct Form {
    pub fields: Members,
    /// Whether a pair was passed over, because it has a `;` or a `%` without two hex digits.
    pub has_fault: bool,
}

pub fn read(bytes: &[u8]) -> Result<Form> {
    let mut form = Form { fields: Members::new(), has_fault: false };
    for pair in bytes.split(|byte| *byte == b'&').filter(|pair| !pair.is_empty()) {
        let mut sides = pair.splitn(2, |byte| *byte == b'=');
        let mut side = || decode(sides.next().unwrap_or_default());
        match (side(), side()) {
            (Some(name), Some(value)) => {
                form.fields.entry(name).or_insert(Node::Text(value));
            }
            _ => form.has_fault = true,
        }
        if form.fields.len() > MAX_FIELDS {
            return Err(Code::PayloadTooLarge.because(format!("The form has more than {MAX_FIELDS} fields.")));
        }
    }
    Ok(form)
}

fn decode(bytes: &[u8]) -> Option<Vec<u8>> {
    let is_escape =
        |after: &[u8]| after.get(..2).is_some_and(|digits| digits.iter().all(u8::is_ascii_hexdigit));
    let is_sound = !bytes.contains(&b';') && bytes.split(|byte| *byte == b'%').skip(1).all(is_escape);
    let spaced = Vec::from_iter(bytes.iter().map(|byte| if *byte == b'+' { b' ' } else { *byte }));
    is_sound.then(|| percent_decode(&spaced).collect())
}
