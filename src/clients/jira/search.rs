//! Reading a query's result to its end: by page token on Cloud, by offset on Data Center.

use std::collections::{BTreeMap, HashSet};

use super::Jira;
use crate::clients::prelude::*;
use crate::domain::jira::Edition;

pub const MAX_HITS: usize = 1000;
/// Jira may send pages much shorter than asked for, even empty ones.
const MAX_PAGES: usize = 200;

/// An issue as a search shows it, in Jira's own spelling.
#[derive(Debug, Clone)]
pub struct IssueHit {
    pub key: String,
    pub status: Option<String>,
}

/// Why a search failed. It never quotes Jira, whose words could reveal projects that a team is not granted.
#[derive(Debug)]
pub enum SearchError {
    Rejected,
    TooMany,
    /// Its pages lead in a circle, or stop before the end.
    Endless,
    Fault(ClientError),
}

impl From<ClientError> for SearchError {
    fn from(fault: ClientError) -> Self {
        Self::Fault(fault)
    }
}

impl Jira<'_> {
    /// Lists every match once. An empty result is trusted only after the token and the query have been checked.
    pub async fn search(&self, jql: &str) -> Result<Vec<IssueHit>, SearchError> {
        let (mut hits, mut tokens, mut offset, mut total) = (BTreeMap::new(), HashSet::new(), 0, None);
        let mut place = None;
        for _ in 0..MAX_PAGES {
            let (issues, page) = self.page(jql, MAX_HITS, place).await?;
            for issue in &issues {
                let status = issue["fields"]["status"]["name"].as_str().map(str::to_owned);
                hits.extend(issue["key"].as_str().map(|key| (key.to_owned(), status)));
            }
            if hits.len() > MAX_HITS {
                return Err(SearchError::TooMany);
            }
            place = match (self.site.edition, page["nextPageToken"].as_str(), page["total"].as_u64()) {
                (Edition::Cloud, ..) if page["isLast"] == true => None,
                (Edition::Cloud, Some(token), _) if tokens.insert(token.to_owned()) => {
                    Some(("nextPageToken", json!(token)))
                }
                (Edition::Cloud, None, _) if page["isLast"] != false => None,
                (Edition::DataCenter, _, Some(now)) => {
                    // An issue that left an earlier page has pushed another onto it, unread.
                    if total.replace(now).is_some_and(|before| now < before) {
                        let shifted = "The filter's result changed while it was being read.";
                        return Err(ClientError::transient(shifted, Duration::ZERO).into());
                    }
                    offset += issues.len() as u64;
                    if issues.is_empty() && offset < now {
                        break;
                    }
                    (offset < now).then(|| ("startAt", json!(offset)))
                }
                _ => break,
            };
            if place.is_none() {
                if hits.is_empty() {
                    self.verify_empty_result(jql).await?;
                }
                return Ok(hits.into_iter().map(|(key, status)| IssueHit { key, status }).collect());
            }
        }
        Err(SearchError::Endless)
    }

    /// Asks for one result, to learn whether Jira takes the query.
    pub async fn try_query(&self, jql: &str) -> Result<(), SearchError> {
        let (issues, _) = self.page(jql, 1, None).await?;
        if issues.is_empty() { self.verify_empty_result(jql).await } else { Ok(()) }
    }

    /// Checks that the token works. An anonymous caller may see a partial result, which must never become a baseline.
    pub async fn verify_token(&self) -> ClientResult<()> {
        self.myself().await.map(drop)
    }

    /// Checks an empty result. Cloud answers a meaningless query with no issues, and objects only when asked to parse it.
    async fn verify_empty_result(&self, jql: &str) -> Result<(), SearchError> {
        self.verify_token().await?;
        if self.site.edition == Edition::Cloud {
            let parsed = self.read("jql/parse?validation=strict", Some(&json!({ "queries": [jql] }))).await?;
            if !parsed.body["queries"][0]["errors"][0].is_null() {
                return Err(SearchError::Rejected);
            }
        }
        Ok(())
    }

    /// The page's issues, and the rest of the answer.
    async fn page(
        &self,
        jql: &str,
        size: usize,
        place: Option<(&str, Value)>,
    ) -> Result<(Vec<Value>, Value), SearchError> {
        let mut asked = json!({ "jql": jql, "maxResults": size, "fields": ["key", "status"] });
        if let Some((member, value)) = place {
            asked[member] = value;
        }
        let path = if self.site.edition == Edition::Cloud { "search/jql" } else { "search" };
        let mut answer = self.read(path, Some(&asked)).await?;
        match (answer.status, answer.body.get_mut("issues").map(Value::take)) {
            (200, Some(Value::Array(issues))) => Ok((issues, answer.body)),
            // To a caller whose login has lapsed, no project exists.
            (400, _) => {
                Err(self.verify_token().await.map_or_else(SearchError::from, |()| SearchError::Rejected))
            }
            _ => Err(self.unexpected(&answer).into()),
        }
    }
}
