//! Adding or changing one rule. Every button sends the whole form, and the server redraws it.

use std::collections::BTreeMap;

use super::actions::managed;
use super::rules;
use crate::domain::condition::{Comparison, Pointer};
use crate::domain::events::changes::{ChangeRule, Operation, SuppressRule};
use crate::domain::invalid::read;
use crate::manage::endpoints::EndpointView;
use crate::manage::revisions;
use crate::pages::editing::comparisons::{self, ComparisonList, LeftSide};
use crate::pages::editing::pairs::{PairList, PairStyle, PairValue};
use crate::pages::editing::{Control, EditorForm, Widget};
use crate::pages::prelude::*;

const IDS: &str = "ids";
const ID_ROWS: PairStyle = PairStyle {
    noun: "id",
    add_label: "Add an id",
    key_part: "id",
    key_label: "Name of the id",
    key_example: "orderId",
    key_suggestions: "",
    value: PairValue::Pointer("Field of the record", "/id"),
};
const OPERATIONS: [(&str, &str); 5] = [
    ("", "Any change"),
    (Operation::Insert.as_str(), "Insert"),
    (Operation::Update.as_str(), "Update"),
    (Operation::Delete.as_str(), "Delete"),
    (Operation::Emit.as_str(), "Emitted by the application"),
];
const THEN: [(&str, &str, &str); 3] = [
    ("name", "Name it", "Later rules are not tried."),
    ("continue", "Name it and go on", "A later rule may make it a second event."),
    ("ignore", "Ignore it", "It is logged, and starts nothing."),
];

#[derive(Template)]
#[template(path = "endpoints/rule_form.html")]
struct RuleFormPage<'a> {
    shell: Shell,
    endpoint: &'a EndpointView,
    form: &'a EditorForm,
    title: String,
    record: [Control; 2],
    fields: [Control; 2],
    /// Absent while there is no other rule.
    place: Option<Control>,
    states: [Control; 2],
    naming: [Control; 2],
    ids: Control,
    about: [Control; 2],
    suppress: [Control; 2],
    error: String,
}

fn load(form: &mut EditorForm, rule: &ChangeRule) {
    let suppress = rule.suppress.as_ref();
    let then = if rule.ignore {
        "ignore"
    } else if rule.continues {
        "continue"
    } else {
        "name"
    };
    for (name, value) in [
        ("event", rule.event.clone()),
        ("collection", rule.collection.clone()),
        ("operation", rule.operation.map_or("", Operation::as_str).to_owned()),
        ("changed", rule.changed.join(", ")),
        ("gained", rule.gained.clone()),
        ("then", then.to_owned()),
        ("entity", rule.entity.clone()),
        ("actor", rule.actor.iter().map(Pointer::to_string).collect()),
        ("suppress.events", suppress.map(|suppress| suppress.events.join(", ")).unwrap_or_default()),
        ("suppress.seconds", suppress.map(|suppress| suppress.seconds.to_string()).unwrap_or_default()),
    ] {
        form.set(name, value);
    }
    for (list, tests) in [("before", &rule.before), ("after", &rule.after)] {
        tests.iter().for_each(|test| comparisons::load_row(form, list, LeftSide::Pointer, &json!(test)));
    }
    for (id, pointer) in &rule.ids {
        let row = form.add_row(IDS);
        form.set(&format!("{row}.id"), id);
        form.set(&format!("{row}.pointer"), pointer);
    }
}

fn read_ids(form: &EditorForm) -> Result<BTreeMap<String, Pointer>> {
    let mut ids = BTreeMap::new();
    for row in form.rows(IDS) {
        let fault = match (form.text(&format!("{row}.id")), form.optional(&format!("{row}.pointer"))?) {
            ("", None) => continue,
            ("", _) => "name the id, such as orderId",
            (_, None) => "say where the record has it, such as /id",
            (id, Some(pointer)) => match ids.insert(id.to_owned(), pointer) {
                Some(_) => "another row already names this id",
                None => continue,
            },
        };
        return Err(Code::InvalidRequest.at(&row, fault));
    }
    Ok(ids)
}

fn read_rule(form: &EditorForm) -> Result<ChangeRule> {
    let tests = |list: &str| -> Result<Vec<Comparison>> {
        let rows = comparisons::read_rows(form, list, LeftSide::Pointer)?;
        Ok(read(&rows.into()).map_err(|invalid| invalid.within(list))?)
    };
    let (events, seconds) = (form.list("suppress.events"), form.whole_number("suppress.seconds")?);
    let suppresses = !events.is_empty() || seconds.is_some();
    Ok(ChangeRule {
        event: form.text("event").to_owned(),
        collection: form.text("collection").to_owned(),
        operation: form.optional("operation")?,
        changed: form.list("changed"),
        gained: form.text("gained").to_owned(),
        before: tests("before")?,
        after: tests("after")?,
        ids: read_ids(form)?,
        entity: form.text("entity").to_owned(),
        actor: form.optional("actor")?,
        suppress: suppresses.then(|| SuppressRule { events, seconds: seconds.unwrap_or(0) }),
        ignore: form.text("then") == "ignore",
        continues: form.text("then") == "continue",
    })
}

fn render(req: &PageRequest, endpoint: &EndpointView, form: &EditorForm) -> Reply {
    let code =
        |name: &str, label: &str, help: &str| Control::new(form, name, label, Widget::CodeInput).help(help);
    let operations = OPERATIONS.map(|(value, words)| (value.to_owned(), words.to_owned())).to_vec();
    let (saved, edited) = (rules::of(endpoint)?, index(form)?);
    let others = saved.0.iter().enumerate().filter(|(index, _)| Some(*index) != edited);
    let before = |(place, (index, rule)): (usize, (usize, &ChangeRule))| {
        let name = if rule.event.is_empty() { "which ignores" } else { &rule.event };
        (place.to_string(), format!("Before rule {}, {name}", index + 1))
    };
    let places: Vec<_> = others.enumerate().map(before).chain([(String::new(), "Last".to_owned())]).collect();
    let page = RuleFormPage {
        shell: req.shell(Section::Endpoints),
        title: match form.text("number") {
            "" => "New rule".to_owned(),
            number => format!("Rule {number}"),
        },
        record: [
            code("collection", "Table or collection", "Such as orders or public.orders. Empty is any."),
            Control::new(form, "operation", "Operation", Widget::Select(operations)),
        ],
        fields: [
            code("changed", "One of these fields changed", "Separate with commas. Empty is any."),
            code("gained", "A new value appeared in", "Such as tags.* or signatures.*.signedAt."),
        ],
        place: (places.len() > 1).then(|| {
            Control::new(form, "place", "Tried", Widget::Select(places))
                .help("The first rule that fits wins.")
        }),
        states: [("Before the change", "before"), ("After the change", "after")]
            .map(|(heading, list)| Control::new(form, list, heading, Widget::Comparisons(ComparisonList::new(form, list, LeftSide::Pointer)))),
        naming: [
            Control::with_initial(form, "then", "What becomes of it", Widget::RadioCards(THEN.to_vec()), "name"),
            code("event", "Event", "What automations listen for, such as order.paid."),
        ],
ids: Control::new(form, IDS, "Ids", Widget::Pairs(PairList::new(form, IDS, "Ids", &ID_ROWS))).help("What automations can filter on and steps can read. With none, the event has its table and its key."),
        about: [
            code(
                "entity",
                "It is about",
                "The id that bursts and cooldowns count over. Empty is the record.",
            ),
            code("actor", "Who did it", "Where the record says, such as /updated_by."),
        ],
        suppress: [
            code("suppress.events", "Events to suppress", "Separate with commas."),
            Control::new(form, "suppress.seconds", "For this many seconds", Widget::NumberInput),
        ],
        error: form.unplaced_error(),
        endpoint,
        form,
    };
    in_place::with_form(req, form, page)
}

/// The rule's index in the list, or `None` for a new rule.
fn index(form: &EditorForm) -> Result<Option<usize>> {
    Ok(form.whole_number::<usize>("number")?.map(|number| number.wrapping_sub(1)))
}

pub async fn open(req: PageRequest) -> Reply {
    let (endpoint, mut form) = (managed(&req).await?, EditorForm::default());
    let saved = rules::of(&endpoint)?;
    form.set("number", req.form.text("number"));
    form.set("version", rules::version(saved));
    if let Some(index) = index(&form)? {
        load(&mut form, saved.0.get(index).ok_or_else(|| Problem::not_found("rule"))?);
        form.set_all("place", (index + 1 < saved.0.len()).then_some(index));
    }
    render(&req, &endpoint, &form)
}

async fn save(req: &PageRequest, endpoint: &EndpointView, form: &mut EditorForm) -> Result<()> {
    let (saved, rule) = (rules::of(endpoint)?, read_rule(form)?);
    let mut list = saved.0.clone();
    let is_current = form.text("version") == rules::version(saved);
    let wanted: Option<usize> = form.whole_number("place")?;
    // The second click of a double click finds the rule already there.
    let there = wanted.map_or(list.last(), |place| list.get(place));
    if !is_current && there.is_some_and(|there| json!(there) == json!(rule)) {
        return Ok(());
    }
    match index(form)? {
        Some(index) if is_current && index < list.len() => drop(list.remove(index)),
        Some(_) => {
            form.set("number", "");
            revisions::explain_refusal(&req.caller, endpoint.id.clone()).await?;
            return Err(Code::Conflict.because(
                "The rules have changed since you opened this one, so it may be somewhere else now. Save again \
                 to add this as a new rule.",
            ));
        }
        None => {}
    }
    let place = wanted.unwrap_or(usize::MAX).min(list.len());
    list.insert(place, rule);
    rules::save(req, endpoint, json!(list)).await.map(drop).map_err(|problem| {
        let field = problem.field.as_deref().unwrap_or_default();
        match field.strip_prefix(&format!("rules[{place}].")) {
            Some("suppress") => problem.code.at("suppress.events", &problem.message),
            Some(member) => problem.code.at(member, &problem.message),
            None => problem.code.because(&problem.message),
        }
    })
}

pub async fn submit(req: PageRequest) -> Reply {
    let (endpoint, mut form) = (managed(&req).await?, EditorForm::new(&req.form));
    rules::of(&endpoint)?;
    comparisons::change_rows(&mut form);
    if form.text("do") == "save" {
        match save(&req, &endpoint, &mut form).await {
            Ok(()) => return req.done(rules::address(&endpoint), "Saved the rule."),
            Err(problem) => form.refuse(fixable(problem)?),
        }
    }
    render(&req, &endpoint, &form)
}
