//! Starting an automation from a delivery, by ticking the fields that must be the same next time.

use crate::explain::fields::{self, ExampleDelivery};
use crate::pages::prelude::*;

#[derive(Template)]
#[template(path = "explaining/fields.html")]
struct DeliveryFieldsPage {
    shell: Shell,
    example: ExampleDelivery,
    /// Each source's key, its title, and what it would listen for.
    sources: Vec<(&'static str, &'static str, String)>,
}

impl DeliveryFieldsPage {
    fn events(&self) -> Vec<(usize, String)> {
        (1..).zip(&self.example.events).map(|(nth, summary)| (nth, format!("{nth}. {summary}"))).collect()
    }
}

pub async fn show(req: PageRequest) -> Reply {
    let example = fields::example(&req.caller, req.id()?, req.form.whole_number("event")?).await?;
    let sources = example.sources().into_iter().map(|source| {
        let words = example.when(source).map(|when| format!("When {}.", when.describe("")));
        (source.as_str(), source.descriptor().title, words.unwrap_or_default())
    });
    page(DeliveryFieldsPage { shell: req.shell(Section::Deliveries), sources: sources.collect(), example })
}
