//! One automation: what it does, what it did lately, and the tester.

use super::AutomationLabels;
use super::editor::WHEN_LIMITED;
use super::tester::{self, TestSource, TesterPanel};
use crate::domain::limits::BatchBy;
use crate::domain::sources::When;
use crate::domain::text::clip;
use crate::domain::time::span_in_words;
use crate::explain::why_not::{self, Check};
use crate::manage::automations::{self, AutomationView};
use crate::manage::bulk::BulkJobView;
use crate::manage::connections::{self, ConnectionView};
use crate::manage::decisions::{self, DecisionQuery, DecisionView};
use crate::manage::endpoints::{self, EndpointView};
use crate::manage::holds::{self, LimitNotice};
use crate::manage::pull_requests::{self, PullRequestWithRuns};
use crate::pages::admin::budget_tone;
use crate::pages::bulk::job::{self, JobLabels};
use crate::pages::editing::EditorForm;
use crate::pages::explaining::pull_requests::CostInWords;
use crate::pages::prelude::*;

const RECENT_DECISIONS: usize = 6;

#[derive(Template)]
#[template(path = "automations/detail.html")]
struct AutomationPage {
    shell: Shell,
    item: AutomationView,
    /// The repository that it belongs to or acts on.
    repository: Option<ConnectionView>,
    /// The event endpoints it listens to.
    endpoints: Vec<EndpointView>,
    options: Vec<(String, String)>,
    awaits_hook: bool,
    limit_notices: Vec<LimitNotice>,
    decisions: Vec<DecisionView>,
    jobs: Vec<BulkJobView>,
    /// The last few that its runs opened.
    opened: Vec<PullRequestWithRuns>,
    tester: Option<TesterPanel>,
    /// The first check of Why not? that keeps it from starting a run.
    obstacle: Option<Check>,
    error: String,
}

impl AutomationPage {
    fn when_limited(&self) -> &'static str {
        if self.item.definition.limits.gathers() {
            return "A batch waits";
        }
        let saved = self.item.definition.limits.when_limited.as_str();
        WHEN_LIMITED.iter().find(|(choice, ..)| *choice == saved).map_or(saved, |(_, words, _)| words)
    }

    fn debounce(&self) -> String {
        span_in_words(self.item.definition.limits.debounce_seconds.into())
    }

    fn batches(&self) -> Option<String> {
        let limits = Some(self.item.definition.limits).filter(|limits| limits.gathers())?;
        let whose = if limits.batch_by == BatchBy::Scope { "Each scope's events" } else { "All its events" };
        let window = span_in_words(limits.batch_seconds.into());
        Some(format!("{whose} for {window}, up to {} in a run", limits.batch_max_events))
    }

    fn expected_every(&self) -> Option<String> {
        self.item.definition.limits.expect_every_minutes.map(|minutes| span_in_words(u64::from(minutes) * 60))
    }

    fn failures_allowed(&self) -> Option<String> {
        self.item.definition.limits.disable_after_failures.map(|failures| counted(failures, "failure"))
    }

    fn run_budget(&self) -> String {
        let budget = self.item.definition.limits.run_budget;
        let parts = [
            Some(span_in_words(budget.wall_clock(self.item.workload).as_secs())),
            Some(counted(budget.tool_calls, "tool call")),
            Some(counted(budget.writes(self.item.workload), "external write")),
            Some(counted(budget.rows_touched, "row")),
            (!budget.document_writes).then(|| "no documents".to_owned()),
        ];
        format!("At most {}", parts.into_iter().flatten().collect::<Vec<_>>().join(", "))
    }

    fn budget_tone(&self) -> &'static str {
        budget_tone(self.item.spent_usd, self.item.definition.limits.monthly_budget_usd)
    }
}

pub async fn show(req: PageRequest) -> Reply {
    draw(&req, EditorForm::default()).await
}

pub async fn test(req: PageRequest) -> Reply {
    draw(&req, EditorForm::new(&req.form)).await
}

async fn draw(req: &PageRequest, mut form: EditorForm) -> Reply {
    let caller = &req.caller;
    let item = automations::get(caller, req.id()?).await?;
    let definition = &item.definition;
    let mut endpoints: Vec<EndpointView> = Vec::new();
    for id in definition.when.iter().filter_map(When::endpoint) {
        if !endpoints.iter().any(|known| known.id == *id) {
            endpoints.push(endpoints::get(caller, id.clone()).await?);
        }
    }
    let test_source = |when: &When| TestSource {
        source: when.source(),
        endpoint: endpoints.iter().find(|endpoint| Some(&endpoint.id) == when.endpoint()),
        when: Some(when.clone()),
    };
    let sources: Vec<TestSource<'_>> = definition.when.iter().map(test_source).collect();
    let saved = automations::preview(caller, Some(item.id.clone()), None).await?;
    let (owner, mut trials) = (saved.owner(), Vec::new());
    if form.text("do") == "test" {
        match tester::try_out(req, &form, &sources, saved).await {
            Ok(tried) => trials = tried,
            Err(problem) => form.refuse(fixable(problem)?),
        }
    }
    // A repository that is no longer shared cannot be read, which the warnings say.
    let repository = match definition.connection_id.clone().or(definition.target_connection_id.clone()) {
        Some(id) => connections::get(caller, id).await.ok(),
        None => None,
    };
    let recent = PageOptions::first(RECENT_DECISIONS);
    let view = AutomationPage {
        shell: req.shell(Section::Automations),
        options: definition
            .inputs
            .iter()
            .map(|(key, value)| (key.clone(), clip(&plain(value), 200)))
            .collect(),
        awaits_hook: item.hook.is_none() && definition.when.iter().any(|when| matches!(when, When::Hook(_))),
        decisions: decisions::of_automation(caller, item.id.clone(), DecisionQuery::default(), recent)
            .await?
            .items,
        opened: pull_requests::latest(caller, item.id.clone()).await?,
        jobs: job::recent(req, &item.id).await?,
        tester: TesterPanel::new(req, &form, &sources, owner, Some(item.id.clone()), trials).await?,
        obstacle: why_not::in_one_line(caller, item.id.clone()).await?,
        limit_notices: holds::limit_notices(caller, item.id.clone()).await?,
        error: form.unplaced_error(),
        repository,
        endpoints,
        item,
    };
    form.reply(view)
}
