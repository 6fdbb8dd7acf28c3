//! What a preview shows in place of a value that it does not have.
//!
//! A stand-in must come through every escaping and encoding unchanged. So the step is rendered with a plain word in the
//! placeholder's place, and the word is then replaced in the result.

use serde_json::Value;

use crate::domain::placeholder::Text;

/// The members of a step that are not rendered, or that hold other steps.
const UNRENDERED: [&str; 6] = ["id", "if", "until", "paths", "steps", "tools"];

#[derive(Default)]
pub(super) struct StandIns(Vec<Text>);

fn word(number: usize) -> String {
    format!("sluicegatestandin{number}end")
}

/// How a placeholder is shown while it has no value, as in `‹steps.look.text›`.
pub(super) fn shown(placeholder: &Text) -> String {
    let typed = placeholder.to_string();
    format!("‹{}›", typed.strip_prefix("{{").and_then(|rest| rest.strip_suffix("}}")).unwrap_or(&typed))
}

impl StandIns {
    /// Takes out of a step, as it is typed, each placeholder for which `lacks_value` holds.
    pub fn take_from(step: &mut Value, mut lacks_value: impl FnMut(&Text) -> bool) -> Self {
        let (mut taken, members) = (Vec::new(), step.as_object_mut().into_iter().flatten());
        let rendered = members.filter(|(name, _)| !UNRENDERED.contains(&name.as_str()));
        let mut pending = Vec::from_iter(rendered.map(|(_, member)| member).rev());
        while let Some(value) = pending.pop() {
            match value {
                Value::Array(items) => pending.extend(items.iter_mut().rev()),
                Value::Object(members) => pending.extend(members.values_mut().rev()),
                Value::String(typed) => {
                    let (Ok(text), before) = (typed.parse::<Text>(), taken.len()) else { continue };
                    let text = text.replacing(|placeholder| {
                        lacks_value(placeholder).then(|| {
                            taken.push(placeholder.clone());
                            word(taken.len() - 1)
                        })
                    });
                    if taken.len() > before {
                        *typed = text.to_string();
                    }
                }
                _ => {}
            }
        }
        Self(taken)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Puts the stand-ins into what was rendered from the step.
    pub fn put_into(&self, rendered: &str) -> String {
        self.0.iter().enumerate().fold(rendered.to_owned(), |text, (number, placeholder)| {
            let (word, shown) = (word(number), shown(placeholder));
            // In a JSON body such a placeholder gives the value itself, which need not be a string.
            let text =
                if placeholder.is_json() { text.replace(&format!("\"{word}\""), &shown) } else { text };
            text.replace(&word, &shown)
        })
    }
}
