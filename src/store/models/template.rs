//! Templates and their versions. A version is never changed or removed, because runs point at it.

use std::sync::LazyLock;

use super::saved;
use crate::domain::agents::trial;
use crate::domain::schema::InputSchema;
use crate::domain::steps::Steps;
use crate::store::prelude::*;
use crate::store::schema::{template_versions, templates};

/// A named list of steps that automations start. The steps are in its versions.
#[derive(Debug, Clone, Queryable, Insertable, AsChangeset)]
#[diesel(treat_none_as_null = true)]
pub struct Template {
    pub id: TemplateId,
    /// `None` is a global template.
    pub team_id: Option<TeamId>,
    pub name: String,
    pub description: String,
    pub active: bool,
    pub active_version: i32,
    pub created_at: Timestamp,
}

/// The input schema and steps of a template, as they were saved once.
#[derive(Debug, Clone, Queryable, Selectable, Insertable)]
pub struct TemplateVersion {
    pub template_id: TemplateId,
    pub version: i32,
    pub input_schema: Option<Json<InputSchema>>,
    pub steps: Json<Steps>,
    pub created_by: String,
    pub created_at: Timestamp,
}

impl TemplateVersion {
    pub fn insert(&self, conn: &mut Conn) -> QueryResult<()> {
        on!(conn, |conn| diesel::insert_into(template_versions::table).values(self).execute(conn).map(drop))
    }

    /// The steps of the coding agent's test, which ship with the server and are never stored.
    pub fn agent_trial() -> Option<&'static Self> {
        static SHIPPED: LazyLock<Option<TemplateVersion>> = LazyLock::new(|| {
            Some(TemplateVersion {
                template_id: trial::TEMPLATE.parse().ok()?,
                version: 1,
                input_schema: None,
                steps: Json(Steps::accept(&trial::steps()).ok()?),
                created_by: String::new(),
                created_at: Timestamp::NEVER,
            })
        });
        SHIPPED.as_ref()
    }

    pub fn find(conn: &mut Conn, template: &TemplateId, version: i32) -> QueryResult<Option<Self>> {
        if template.as_str() == trial::TEMPLATE {
            return Ok(Self::agent_trial().cloned());
        }
        on!(conn, |conn| template_versions::table.find((template, version)).first(conn).optional())
    }

    /// Those older than `before`, newest first.
    pub fn latest(conn: &mut Conn, template: &TemplateId, before: i32, limit: i64) -> QueryResult<Vec<Self>> {
        let versions = template_versions::table
            .filter(template_versions::template_id.eq(template))
            .filter(template_versions::version.lt(before));
        on!(conn, |conn| versions.order(template_versions::version.desc()).limit(limit).load(conn))
    }

    /// Oldest first.
    pub fn by_author(conn: &mut Conn, template: &TemplateId, author: &str) -> QueryResult<Vec<Self>> {
        let versions = template_versions::table
            .filter(template_versions::template_id.eq(template))
            .filter(template_versions::created_by.eq(author));
        on!(conn, |conn| versions.order(template_versions::version).load(conn))
    }

    pub fn next_number(conn: &mut Conn, template: &TemplateId) -> QueryResult<i32> {
        Ok(Self::latest(conn, template, i32::MAX, 1)?.first().map_or(1, |latest| latest.version + 1))
    }

    pub fn does_the_same_as(&self, other: &Self) -> bool {
        let contents = |version: &Self| serde_json::json!([&version.steps, &version.input_schema]);
        contents(self) == contents(other)
    }

    pub(in crate::store) fn active(conn: &mut Conn) -> QueryResult<Vec<Self>> {
        let is_active = templates::id
            .eq(template_versions::template_id)
            .and(templates::active_version.eq(template_versions::version));
        let query = template_versions::table.inner_join(templates::table.on(is_active));
        on!(conn, |conn| query.select(Self::as_select()).load(conn))
    }
}

saved!(Template in templates);
