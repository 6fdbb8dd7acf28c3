//! What the fields of an automation's form that take a path or a pointer can read, for the picker to offer.

use super::state::{AutomationEditor, CONDITION};
use super::whens::WHENS;
use crate::domain::condition::FIELDS;
use crate::domain::sources::SourceKind;
use crate::explain::example::{self, Example};
use crate::pages::automations::tester::TestSource;
use crate::pages::editing::comparisons::{COLUMN, FIELD};
use crate::pages::editing::picker::{Offer, PlaceholderPicker};
use crate::pages::form::is_within;
use crate::pages::prelude::*;

/// The condition is for every source, and is offered the fields of this many.
const MAX_EXAMPLES: usize = 3;

async fn example_of(
    req: &PageRequest,
    editor: &AutomationEditor,
    one: &TestSource<'_>,
) -> Result<Option<Example>> {
    let tested =
        one.listener(editor.choices.owner.clone(), editor.saved.as_ref().map(|saved| saved.id.clone()));
    example::for_source(&req.caller, tested, one.when.clone()).await
}

/// The list for the control called `name`. A when's own fields take pointers into its body.
pub async fn of(req: &PageRequest, editor: &AutomationEditor, name: &str) -> Result<PlaceholderPicker> {
    let (sources, shell) = (editor.sources(), req.shell(Section::Automations));
    if !is_within(name, CONDITION) {
        let place = editor.form.rows(WHENS).iter().position(|row| is_within(name, row));
        let example = match place.and_then(|place| sources.get(place)) {
            Some(one) => example_of(req, editor, one).await?,
            None => None,
        };
        return Ok(PlaceholderPicker::for_pointers(example.as_ref(), &shell));
    }
    let mut picker = PlaceholderPicker::for_paths();
    for one in sources.iter().take(MAX_EXAMPLES) {
        if let Some(example) = example_of(req, editor, one).await? {
            picker.add_example(&example, &shell);
        }
    }
    if sources.iter().any(|one| one.source == SourceKind::DataChange) {
        let fields =
            FIELDS.iter().map(|field| Offer::new(format!("{FIELD}{field}"), "Of the changed document"));
        let column = Offer::new(COLUMN, "A cell of the changed row; type its column");
        picker.add("Data change", fields.chain([column]).collect());
    }
    picker.add_common();
    Ok(picker)
}
