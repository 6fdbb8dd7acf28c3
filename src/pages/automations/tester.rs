//! The tester's part of a form, for a saved automation and for one being edited.

use crate::domain::form::{Field, FieldKind};
use crate::domain::headers::Headers;
use crate::domain::payload::{MAX_BODY_BYTES, Payload};
use crate::domain::sources::{SourceKind, When};
use crate::domain::text::clip;
use crate::explain::tester::{self, RecentDelivery, Sample, TestedSource, TesterResult};
use crate::manage::endpoints::EndpointView;
use crate::pages::editing::{Control, EditorForm, Widget};
use crate::pages::prelude::*;
use crate::store::models::{Automation, Owner};

const CHOICE: &str = "tested";

/// A source that the automation listens to, with its endpoint if it has one.
pub struct TestSource<'a> {
    pub source: SourceKind,
    pub endpoint: Option<&'a EndpointView>,
    /// This is absent while its filters are unfinished.
    pub when: Option<When>,
}

/// The component that renders the tester's controls and its results.
#[derive(Template)]
#[template(path = "automations/tester.html")]
pub struct TesterPanel {
    choice: Option<Control>,
    /// This is absent if there is no logged delivery that the reader may try.
    logged: Option<Control>,
    facts: Vec<Control>,
    pasted: Vec<Control>,
    trials: Vec<TesterResult>,
    /// Whether htmx puts it in place, rather than a page load.
    is_live: bool,
}

impl TestSource<'_> {
    fn key(&self) -> String {
        self.endpoint.map_or(self.source.to_string(), |endpoint| endpoint.id.to_string())
    }

    /// Each source and endpoint has fields of its own, so choosing another starts from its own sample.
    fn field(&self, name: &str) -> String {
        format!("test.{}.{name}", self.key())
    }

    fn listener(&self, owner: Owner, automation: Option<AutomationId>) -> TestedSource {
        let endpoint = self.endpoint.map(|endpoint| endpoint.id.clone());
        TestedSource { owner, automation, source: self.source, endpoint }
    }
}

fn chosen<'a, 'b>(form: &EditorForm, sources: &'a [TestSource<'b>]) -> Option<&'a TestSource<'b>> {
    testable(sources).find(|one| one.key() == form.text(CHOICE)).or(testable(sources).next())
}

fn testable<'a, 'b>(sources: &'a [TestSource<'b>]) -> impl Iterator<Item = &'a TestSource<'b>> {
    sources.iter().filter(|one| one.source.has_tester())
}

/// The logged deliveries to offer for the source that is being tested.
pub async fn recent(
    req: &PageRequest,
    form: &EditorForm,
    sources: &[TestSource<'_>],
    owner: Owner,
    automation: Option<AutomationId>,
) -> Result<Vec<RecentDelivery>> {
    let Some(tested) = chosen(form, sources) else { return Ok(Vec::new()) };
    tester::recent(&req.caller, tested.listener(owner, automation)).await
}

fn logged_control(
    form: &EditorForm,
    name: &str,
    recent: &[RecentDelivery],
    req: &PageRequest,
) -> Option<Control> {
    let shell = req.shell(Section::Automations);
    let choice = |one: &RecentDelivery| {
        (one.id.to_string(), format!("{}, {}", clip(&one.summary, 80), shell.ago(one.received_at)))
    };
    let mut choices = vec![(String::new(), "A sample, or one you paste".to_owned())];
    choices.extend(recent.iter().map(choice));
    // Newer deliveries can push the chosen one off the list while the form is open.
    if choices.iter().all(|(id, _)| id != form.text(name)) {
        choices.push((form.text(name).to_owned(), "The delivery you chose".to_owned()));
    }
    let help = "A sample, or a recent delivery from the log.";
    (choices.len() > 1).then(|| Control::new(form, name, "Try it on", Widget::Select(choices)).help(help))
}

impl TesterPanel {
    pub fn new(
        form: &EditorForm,
        sources: &[TestSource<'_>],
        recent: &[RecentDelivery],
        trials: Vec<TesterResult>,
        req: &PageRequest,
    ) -> Option<Self> {
        let tested = chosen(form, sources)?;
        let logged = logged_control(form, &tested.field("deliveryId"), recent, req);
        let mut choices = Vec::new();
        for one in testable(sources) {
            let title = one.source.descriptor().title;
            let choice = (
                one.key(),
                one.endpoint.map_or(title.to_owned(), |endpoint| format!("{title}: {}", endpoint.name)),
            );
            if !choices.contains(&choice) {
                choices.push(choice);
            }
        }
        let choice = (choices.len() > 1).then(|| {
            Control::with_initial(
                &EditorForm::default(),
                CHOICE,
                "Source",
                Widget::ReloadingSelect(choices),
                &tested.key(),
            )
        });
        let example = tested.when.as_ref().and_then(|when| Some(json!(when.samples().first()?.facts)));
        let fact = |field: &Field| {
            let initial = example.as_ref().and_then(|facts| facts.get(field.key));
            let widget = match field.kind {
                FieldKind::OneOf(words) => Widget::one_of(words),
                _ => Widget::CodeInput,
            };
            let initial = initial.map_or(field.initial.to_owned(), plain);
            Control::with_initial(form, &tested.field(field.key), field.label, widget, &initial)
        };
        let facts: Vec<Control> = tested.source.descriptor().tester.iter().map(fact).collect();

        let spec = tested.endpoint.and_then(|endpoint| endpoint.spec.as_ref());
        // A change is sampled from the filters as they stand, so its box starts empty.
        let spec = spec.filter(|_| tested.source != SourceKind::DataChange);
        let (headers, body) = match tested.endpoint.and_then(EndpointView::hook) {
            Some(hook) => (Vec::new(), hook.sample().to_string()),
            None => spec.map(|spec| spec.sample(req.engine.app_state.clock.now())).unwrap_or_default(),
        };
        let body = serde_json::from_str::<Value>(&body).map_or(body, |body| format!("{body:#}"));
        let help = match (spec, facts.is_empty()) {
            _ if tested.source == SourceKind::DataChange => {
                "Paste a change record, or leave it empty for a sample with no row or document."
            }
            (Some(_), _) => "It starts as a sample for this endpoint. Change it, or paste a real delivery.",
            (None, true) => "Paste a delivery's body, or leave it empty.",
            (None, false) => "A pasted body is read in place of the sample.",
        };
        let mut pasted = vec![
            Control::with_initial(form, &tested.field("payload"), "Payload", Widget::CodeArea, &body)
                .help(help),
        ];
        // A scheduled time brings no payload.
        pasted.retain(|_| tested.source != SourceKind::Schedule);
        let headers: Vec<String> = headers.iter().map(|(name, value)| format!("{name}: {value}")).collect();
        if !headers.is_empty() {
            let name = tested.field("headers");
            let control =
                Control::with_initial(form, &name, "Headers", Widget::CodeArea, &headers.join("\n"));
            pasted.push(control.help("One per line, as Name: value."));
        }
        Some(Self { choice, logged, facts, pasted, trials, is_live: req.is_partial() })
    }

    fn has_pasted(&self) -> bool {
        self.pasted.iter().any(|control| !control.value.is_empty())
    }
}

/// Returns `None` if the box was left blank.
pub fn pasted_payload(form: &EditorForm, name: &str) -> Result<Option<Value>> {
    let decode = |typed: &str| match Payload::decode(&Headers::default(), typed.as_bytes(), MAX_BODY_BYTES) {
        Ok(payload) => Ok(payload.json().clone()),
        Err(problem) => Err(problem.code.at(name, problem.to_string())),
    };
    Some(form.text(name)).filter(|typed| !typed.is_empty()).map(decode).transpose()
}

pub async fn try_out(
    req: &PageRequest,
    form: &EditorForm,
    sources: &[TestSource<'_>],
    mut automation: Automation,
) -> Result<Vec<TesterResult>> {
    let Some(tested) = chosen(form, sources) else { return Ok(Vec::new()) };
    let endpoint = tested.endpoint.map(|endpoint| &endpoint.id);
    automation.whens.0.0.retain(|when| when.endpoint() == endpoint);
    let logged = tested.field("deliveryId");
    if let Some(id) = form.optional(&logged)? {
        let listener = tested.listener(automation.owner(), Some(automation.id.clone()));
        return tester::test_logged(&req.caller, automation, listener, id).await.or_else(|problem| {
            // A delivery can expire while the form is open, which must not cost what was typed.
            let problem = if problem.code == Code::NotFound { problem } else { fixable(problem)? };
            Err(Code::InvalidRequest.at(&logged, problem.to_string()))
        });
    }

    let fact = |field: &Field| {
        let name = tested.field(field.key);
        let typed = Some(form.text(&name)).filter(|typed| !typed.is_empty());
        form.has(&name).then(|| (field.key.to_owned(), json!(typed)))
    };
    let header = |line: String| match line.split_once(':') {
        Some((name, value)) => Ok((name.trim().to_lowercase(), value.trim().to_owned())),
        None => Err(Code::InvalidRequest
            .at(&tested.field("headers"), format!("`{}` is not written as Name: value", clip(&line, 60)))),
    };
    let sample = Sample {
        source: Some(tested.source),
        facts: tested.source.descriptor().tester.iter().filter_map(fact).collect(),
        payload: pasted_payload(form, &tested.field("payload"))?,
        headers: form.lines(&tested.field("headers")).into_iter().map(header).collect::<Result<_, _>>()?,
    };
    tester::test(&req.engine.app_state, &automation, sample).await.map_err(|problem| {
        let fact = problem.field.as_deref().and_then(|field| field.strip_prefix("facts."));
        match fact.map(|key| tested.field(key)) {
            Some(name) if form.text(&name).is_empty() => problem.code.at(&name, "every such event has one"),
            _ => problem,
        }
    })
}
