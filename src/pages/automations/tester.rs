//! The tester's part of a form, for a saved automation and for one being edited.

use std::collections::BTreeMap;

use crate::domain::inputs::Inputs;
use crate::domain::sources::sample::SampleField;
use crate::domain::sources::{SourceKind, When};
use crate::domain::text::clip;
use crate::explain::tester::{self, RecentDelivery, Sample, TestVerdict, TestedSource, TesterResult};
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
    facts: Vec<FactControl>,
    pasted: Vec<Control>,
    /// The headers and the query of the call, for a source that has them.
    head: Vec<Control>,
    trials: Vec<TesterResult>,
    /// Whether htmx puts it in place, rather than a page load.
    is_live: bool,
}

/// A field of the sample. Its hint says what counts while it is blank, so that a blank one follows the form's filters.
struct FactControl {
    control: Control,
    hint: String,
    is_select: bool,
}

impl TestSource<'_> {
    fn key(&self) -> String {
        self.endpoint.map_or(self.source.to_string(), |endpoint| endpoint.id.to_string())
    }

    /// Each source and endpoint has fields of its own, so choosing another starts from its own sample.
    fn field(&self, name: &str) -> String {
        format!("test.{}.{name}", self.key())
    }

    pub fn listener(&self, owner: Owner, automation: Option<AutomationId>) -> TestedSource {
        let endpoint = self.endpoint.map(|endpoint| endpoint.id.clone());
        TestedSource { owner, automation, source: self.source, endpoint }
    }

    async fn fields(&self, req: &PageRequest, listener: TestedSource) -> Result<Vec<SampleField>> {
        tester::fields(&req.caller, listener, self.when.as_ref().map(When::filters).unwrap_or_default()).await
    }
}

fn chosen<'a, 'b>(form: &EditorForm, sources: &'a [TestSource<'b>]) -> Option<&'a TestSource<'b>> {
    sources.iter().find(|one| one.key() == form.text(CHOICE)).or(sources.first())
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
    pub async fn new(
        req: &PageRequest,
        form: &EditorForm,
        sources: &[TestSource<'_>],
        owner: Owner,
        automation: Option<AutomationId>,
        trials: Vec<TesterResult>,
    ) -> Result<Option<Self>> {
        let Some(tested) = chosen(form, sources) else { return Ok(None) };
        let listener = tested.listener(owner, automation);
        let recent = tester::recent(&req.caller, listener.clone()).await?;
        let fields = tested.fields(req, listener).await?;
        let fact = |SampleField { key, label, hint, choices }: SampleField| {
            let blank = (String::new(), hint.clone());
            let words = choices.iter().map(|word| ((*word).to_owned(), word.replace('_', " ")));
            let widget = Widget::Select([blank].into_iter().chain(words).collect());
            let widget = if choices.is_empty() { Widget::CodeInput } else { widget };
            let control = Control::new(form, &tested.field(&key), &label, widget);
            FactControl { control, hint, is_select: !choices.is_empty() }
        };
        Ok(Some(Self {
            choice: source_control(sources, tested),
            logged: logged_control(form, &tested.field("deliveryId"), &recent, req),
            facts: fields.into_iter().map(fact).collect(),
            pasted: pasted_controls(form, tested),
            head: head_controls(req, form, tested),
            trials,
            is_live: req.is_partial(),
        }))
    }

    fn has_pasted(&self) -> bool {
        self.pasted.iter().any(is_in_use)
    }

    fn has_head(&self) -> bool {
        self.head.iter().any(is_in_use)
    }
}

fn is_in_use(control: &Control) -> bool {
    !control.value.is_empty() || !control.error.is_empty()
}

impl TesterResult {
    fn tone(&self) -> &'static str {
        match self.verdict {
            TestVerdict::WouldStart => "good",
            TestVerdict::WouldBeHeld | TestVerdict::OnlyObserves | TestVerdict::WouldNotStart => "warn",
            TestVerdict::NoMatch | TestVerdict::CannotTell => "muted",
        }
    }

    /// The sample's body, to copy and change. An empty one shows nothing.
    fn sample_text(&self) -> Option<String> {
        self.payload.as_ref().filter(|body| **body != json!({})).map(|body| format!("{body:#}"))
    }
}

/// This is absent if there is only one source to choose.
fn source_control(sources: &[TestSource<'_>], tested: &TestSource<'_>) -> Option<Control> {
    let mut choices = Vec::new();
    for one in sources {
        let title = one.source.descriptor().title;
        let label = one.endpoint.map_or(title.to_owned(), |endpoint| format!("{title}: {}", endpoint.name));
        let choice = (one.key(), label);
        if !choices.contains(&choice) {
            choices.push(choice);
        }
    }
    (choices.len() > 1).then(|| {
        Control::with_initial(
            &EditorForm::default(),
            CHOICE,
            "Source",
            Widget::ReloadingSelect(choices),
            &tested.key(),
        )
    })
}

fn head_controls(req: &PageRequest, form: &EditorForm, tested: &TestSource<'_>) -> Vec<Control> {
    if !tested.source.has_head() {
        return Vec::new();
    }
    let spec = tested.endpoint.and_then(|endpoint| endpoint.spec.as_ref()).filter(|spec| spec.hook.is_none());
    let usual = spec.map(|spec| spec.sample(req.engine.app_state.clock.now()).0).unwrap_or_default();
    let example = usual.first().map_or("X-Region: eu".to_owned(), |(name, value)| format!("{name}: {value}"));
    vec![
        Control::new(form, &tested.field("headers"), "Headers", Widget::CodeArea)
            .help(format!("One per line, such as {example}")),
        Control::new(form, &tested.field("query"), "Query", Widget::CodeInput)
            .help("What follows the ? in the URL, such as env=prod&tag=web"),
    ]
}

fn pasted_controls(form: &EditorForm, tested: &TestSource<'_>) -> Vec<Control> {
    let area = |name: &str, label: &str| Control::new(form, &tested.field(name), label, Widget::CodeArea);
    let is_imported = tested.endpoint.and_then(EndpointView::hook).is_some();
    let help = match tested.source {
        // These bring nothing that a person could paste.
        SourceKind::Schedule | SourceKind::JiraNewIssue | SourceKind::JiraStatusChange => return Vec::new(),
        SourceKind::DataChange => {
            "A change record, as its sender posts it. It is read in place of the sample."
        }
        SourceKind::Mail => "A message, as the delivery log shows one. It is read in place of the sample.",
        _ if is_imported => "A call's body, or the whole request with its method, headers, query and body.",
        source if source.has_head() => {
            "A real delivery's body: JSON, a form, XML, NDJSON or plain text. It is read in place of the sample."
        }
        _ => "A real delivery's body, as JSON. It is read in place of the sample.",
    };
    let mut controls = vec![area("payload", "Payload").help(help)];
    if matches!(tested.source, SourceKind::Api | SourceKind::Manual) {
        controls
            .push(area("inputs", "Inputs").help("What the caller gives for the template's inputs, as JSON."));
    }
    controls
}

/// Returns `None` if the box was left blank.
pub fn pasted_payload(form: &EditorForm, name: &str) -> Result<Option<Value>> {
    pasted_body(form, name, &BTreeMap::from([("content-type".to_owned(), "application/json".to_owned())]))
}

fn pasted_body(form: &EditorForm, name: &str, headers: &BTreeMap<String, String>) -> Result<Option<Value>> {
    let decode = |typed: &str| {
        tester::read_pasted(typed, headers).map_err(|problem| problem.code.at(name, problem.to_string()))
    };
    Some(form.text(name)).filter(|typed| !typed.is_empty()).map(decode).transpose()
}

pub async fn try_out(
    req: &PageRequest,
    form: &EditorForm,
    sources: &[TestSource<'_>],
    automation: Automation,
) -> Result<Vec<TesterResult>> {
    let Some(tested) = chosen(form, sources) else { return Ok(Vec::new()) };
    let listener = tested.listener(automation.owner(), Some(automation.id.clone()));
    let logged = tested.field("deliveryId");
    if let Some(id) = form.optional(&logged)? {
        return tester::test_logged(&req.caller, automation, listener, id).await.or_else(|problem| {
            // A delivery can expire while the form is open, which must not cost what was typed.
            let problem = if problem.code == Code::NotFound { problem } else { fixable(problem)? };
            Err(Code::InvalidRequest.at(&logged, problem.to_string()))
        });
    }

    let fact = |field: SampleField| {
        let typed = json!(form.text(&tested.field(&field.key)));
        (field.key, typed)
    };
    let mut facts: Inputs = tested.fields(req, listener.clone()).await?.into_iter().map(fact).collect();
    facts.extend(pasted_payload(form, &tested.field("inputs"))?.map(|inputs| ("inputs".to_owned(), inputs)));
    let header = |line: String| match line.split_once(':') {
        Some((name, value)) => Ok((name.trim().to_lowercase(), value.trim().to_owned())),
        None => Err(Code::InvalidRequest
            .at(&tested.field("headers"), format!("`{}` is not written as Name: value", clip(&line, 60)))),
    };
    let headers: BTreeMap<String, String> =
        form.lines(&tested.field("headers")).into_iter().map(header).collect::<Result<_, _>>()?;
    let payload = match tested.source.has_head() {
        true => pasted_body(form, &tested.field("payload"), &headers)?,
        false => pasted_payload(form, &tested.field("payload"))?,
    };
    let sample = Sample {
        source: Some(tested.source),
        endpoint_id: listener.endpoint,
        facts,
        payload,
        body: None,
        headers,
        query: form.text(&tested.field("query")).into(),
    };
    tester::test(&req.caller, automation, sample).await.map_err(|problem| {
        match problem
            .field
            .as_deref()
            .and_then(|field| field.strip_prefix("facts."))
            .map(|key| tested.field(key))
        {
            Some(name) => problem.code.at(&name, problem.message),
            None => problem,
        }
    })
}
