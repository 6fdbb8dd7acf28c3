//! A Jira filter as a source. What is new follows from the seen set; the cursor only says which query that set
//! has a baseline for.

use std::collections::BTreeSet;

use serde_json::json;

use super::{Poll, PollResult, PollTiming, PolledEvent};
use crate::clients::jira::{IssueHit, Jira, MAX_HITS, SearchError};
use crate::clients::{ClientError, RetryAdvice};
use crate::domain::jira::{Issue, IssueKey, ProjectKey, Status};
use crate::domain::polling::{PollError, PollErrorCode};
use crate::domain::sources::{Facts, Occurrence, SourceKind, jira, jira_filter};
use crate::domain::text::{clip, digest};
use crate::engine::prelude::*;
use crate::policy::grants::Grants;
use crate::policy::launch;

const ISSUES_A_POLL: usize = 50;
const TIME_LIMIT: Duration = Duration::from_mins(4);
/// After this no further issue is read, so that a slow Jira still lets each poll store some.
const READING_TIME: Duration = Duration::from_mins(3);

pub(super) fn pace(catalog: &Catalog) -> PollTiming {
    let seconds = Settings::of(catalog, None).number(Setting::JiraPollSeconds).unwrap_or_default();
    PollTiming { every: Duration::from_secs(seconds.into()), time_limit: TIME_LIMIT }
}

pub(super) async fn poll(poll: &Poll<'_>, filters: &jira_filter::Filters) -> Result<PollResult, PollError> {
    let (catalog, automation) = (poll.catalog, poll.automation);
    let jql = filters.jql().map_err(|invalid| {
        PollErrorCode::InvalidFilters
            .because(format!("The saved JQL {}. Edit the automation.", invalid.message))
    })?;
    // These forget the baseline, so that what piled up in the meantime starts nothing.
    let idle = |stall| Ok(PollResult { stall: Some(stall), ..PollResult::default() });
    let repository = automation.connection_id.as_ref().map(|id| catalog.connection(id)).transpose()?;
    if let Some(Err(problem)) = repository.map(launch::require_active) {
        return idle(PollErrorCode::RepositoryInactive.because(problem.to_string()));
    }
    let team = catalog.team_of(&automation.owner());
    if let Some(team) = team.filter(|team| !team.active) {
        return idle(
            PollErrorCode::RepositoryInactive
                .because(format!("The repository's team, {}, is inactive.", team.name)),
        );
    }
    let projects = Grants { catalog, team }.projects();
    let Some(query) = jql.narrowed(&projects) else {
        let fix = "No Jira project is granted to the team. An admin can grant one on the team's page.";
        return idle(PollErrorCode::NoAllowedProjects.because(fix));
    };
    let (site, token) =
        catalog.jira(&poll.app_state.vault).map_err(|why| PollErrorCode::TrackerUnavailable.because(why))?;
    let mut reader = JiraReader { poll, jira: Jira { site, token }, result: PollResult::default() };
    reader.result.cursor = poll.cursor();
    if let Err(failure) = reader.read(&query, &projects).await {
        reader.stall(failure);
    }
    Ok(reader.result)
}

enum ReadFailure {
    Jira(SearchError),
    Ours(PollError),
}

impl From<ClientError> for ReadFailure {
    fn from(fault: ClientError) -> Self {
        Self::Jira(fault.into())
    }
}

/// An issue that the query returned, with its key in the seen set.
struct FoundIssue {
    /// `None` if its key, or the status that matters, can never make an occurrence.
    key: Option<IssueKey>,
    status: Option<Status>,
    seen_as: Key,
}

/// Collects the new issues of one poll.
struct JiraReader<'a> {
    poll: &'a Poll<'a>,
    jira: Jira<'a>,
    result: PollResult,
}

impl JiraReader<'_> {
    async fn read(&mut self, query: &str, projects: &BTreeSet<ProjectKey>) -> Result<(), ReadFailure> {
        let hits = self.jira.search(query).await.map_err(ReadFailure::Jira)?;
        let mut issues: Vec<FoundIssue> =
            hits.into_iter().filter_map(|hit| self.search_hit(hit, projects)).collect();
        let keys = issues.iter().map(|found| found.seen_as.clone()).collect();
        // Another account may see more, and those issues are not new.
        let baseline = Some(json!(digest(format!("{} {query}", json!(self.jira.site)))));
        if self.result.cursor != baseline {
            self.jira.verify_token().await?;
            (self.result.seen, self.result.cursor) = (keys, baseline);
            return Ok(());
        }
        let seen = self.poll.seen_among(keys).await.map_err(|problem| ReadFailure::Ours(problem.into()))?;
        issues.retain(|found| !seen.contains(&found.seen_as));
        issues.sort_by(|one, other| one.key.cmp(&other.key));
        self.result.stops_at_failure = true;
        for found in issues.into_iter().take(ISSUES_A_POLL) {
            match self.fetch(&found).await? {
                Ok(occurrence) => {
                    self.result
                        .found
                        .push(PolledEvent { seen_as: Some(found.seen_as), ..PolledEvent::of(occurrence) });
                }
                Err(why) => {
                    let (automation, issue) = (&self.poll.automation.id, found.seen_as.as_str());
                    tracing::warn!(%automation, issue, "a Jira issue is passed over for good, since {why}");
                    self.result.seen.push(found.seen_as);
                }
            }
            if self.poll.app_state.clock.now() > self.poll.now + READING_TIME {
                break;
            }
        }
        Ok(())
    }

    fn by_status(&self) -> bool {
        self.poll.state.source == SourceKind::JiraStatusChange
    }

    /// Whatever the query said, a match outside the granted projects is neither acted on nor remembered.
    fn search_hit(&self, hit: IssueHit, projects: &BTreeSet<ProjectKey>) -> Option<FoundIssue> {
        let key: Option<IssueKey> = hit.key.parse().ok();
        if key.as_ref().is_some_and(|key| !projects.contains(&key.project)) {
            return None;
        }
        let status: Option<Status> = hit.status.as_ref().and_then(|name| name.parse().ok());
        let mut name = clip(&hit.key, 100);
        if self.by_status() {
            name = format!("{name} {}", status.as_ref().map_or(hit.status?, Status::folded));
        }
        let key = key.filter(|_| status.is_some() || !self.by_status());
        Some(FoundIssue { key, status, seen_as: Key::new(&["jira"], &name) })
    }

    /// The inner error is why this issue must not hold up those behind it.
    async fn fetch(&self, found: &FoundIssue) -> Result<Result<Occurrence, &'static str>, ClientError> {
        let Some(key) = &found.key else { return Ok(Err("its key or status cannot be used")) };
        let Some(mut raw) = self.jira.issue(key, Issue::FIELDS).await? else {
            return Ok(Err("Jira refuses to show it"));
        };
        let Some(issue) = Issue::read(&raw).filter(|issue| issue.key == *key) else {
            return Ok(Err("it has moved and has a new key"));
        };
        Issue::confine(&mut raw);
        let facts = jira::Facts::of(self.jira.site, &issue, found.status.clone());
        Ok(Ok(Occurrence {
            facts: if self.by_status() { Facts::JiraStatusChange(facts) } else { Facts::JiraNewIssue(facts) },
            payload: Payload::of(json!({ "issue": raw })),
        }))
    }

    fn stall(&mut self, failure: ReadFailure) {
        self.result.stall = Some(match failure {
            ReadFailure::Ours(stall) => stall,
            ReadFailure::Jira(SearchError::Rejected) => PollErrorCode::JqlRejected.because(
                "Jira refuses the query. Try it in Jira's own search, and check that each granted project exists.",
            ),
            ReadFailure::Jira(SearchError::TooMany) => PollErrorCode::FilterTooBroad.because(format!(
                "The filter returns more than {MAX_HITS} issues, so none is acted on. Narrow it, for example with \
                 resolution = Unresolved."
            )),
            ReadFailure::Jira(SearchError::Endless) => PollErrorCode::FilterTooBroad
                .because("Jira's result could not be read to the end, so none of it is acted on. Narrow the filter."),
            ReadFailure::Jira(SearchError::Fault(ClientError { message, recourse, .. })) => {
                if let RetryAdvice::Retry(wait) = recourse {
                    let wait = wait.max(pace(self.poll.catalog).every);
                    self.result.next = Some(self.poll.app_state.clock.now() + wait);
                }
                PollErrorCode::TrackerUnavailable.because(message)
            }
        });
    }
}
