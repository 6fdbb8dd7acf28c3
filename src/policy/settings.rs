//! The value of a setting for a team: the team's own, else its organization's, else the global one.

use std::borrow::Cow;

use serde_json::Value;

use crate::domain::ids::{OrganizationId, TeamId};
use crate::domain::invalid::read;
use crate::domain::network::Networks;
use crate::domain::prices::Price;
use crate::domain::settings::Setting;
use crate::domain::sources::SourceKind;
use crate::domain::string_enum::string_enum;
use crate::store::catalog::Catalog;
use crate::store::models::{Endpoint, Team};

string_enum! {
    /// The level at which a setting got its value.
    SettingOrigin {
        Team = "TEAM",
        Organization = "ORGANIZATION",
        Global = "GLOBAL",
        Default = "DEFAULT",
    }
}

/// Looks up the settings that apply to one team or organization.
#[derive(Clone, Copy)]
pub struct Settings<'a> {
    catalog: &'a Catalog,
    team: Option<&'a Team>,
    organization: Option<&'a OrganizationId>,
}

impl<'a> Settings<'a> {
    /// With no team, only global values count.
    pub fn of(catalog: &'a Catalog, team: Option<&'a Team>) -> Self {
        Self { catalog, team, organization: team.map(|team| &team.organization_id) }
    }

    pub fn of_organization(catalog: &'a Catalog, organization: &'a OrganizationId) -> Self {
        Self { catalog, team: None, organization: Some(organization) }
    }

    pub fn resolve(self, setting: Setting) -> (Cow<'a, Value>, SettingOrigin) {
        let scopes = [
            (self.team.map(|team| team.id.as_str()), SettingOrigin::Team),
            (self.organization.map(OrganizationId::as_str), SettingOrigin::Organization),
            (Some(""), SettingOrigin::Global),
        ];
        let stored = |(scope, origin): (Option<&str>, _)| {
            Some((Cow::Borrowed(self.catalog.stored_setting(setting, scope?)?), origin))
        };
        scopes
            .into_iter()
            .find_map(stored)
            .unwrap_or_else(|| (Cow::Owned(setting.default_value()), SettingOrigin::Default))
    }

    pub fn is_on(self, setting: Setting) -> bool {
        *self.resolve(setting).0 == true
    }

    /// `None` is no limit.
    pub fn number(self, setting: Setting) -> Option<u32> {
        self.resolve(setting).0.as_u64().and_then(|number| number.try_into().ok())
    }

    pub fn networks(self, setting: Setting) -> Networks {
        read(&self.resolve(setting).0).unwrap_or_default()
    }

    pub fn names(self, setting: Setting) -> Vec<String> {
        read(&self.resolve(setting).0).unwrap_or_default()
    }

    pub fn price_of(self, model: &str) -> Option<Price> {
        read(self.resolve(Setting::ModelPrices).0.get(model)?).ok()
    }

    /// The switch that is holding a source back, if one is.
    pub fn switched_off(self, source: SourceKind) -> Option<Setting> {
        source.descriptor().switch.filter(|switch| !self.is_on(*switch))
    }
}

/// The private ranges that a team's calls may reach.
pub fn egress(catalog: &Catalog, team: Option<&TeamId>) -> Networks {
    Settings::of(catalog, team.and_then(|id| catalog.teams.get(id))).networks(Setting::AllowedNetworks)
}

/// The proxies whose `X-Forwarded-For` is believed.
pub fn trusted_proxies(catalog: &Catalog) -> Networks {
    Settings::of(catalog, None).networks(Setting::TrustedProxies)
}

/// A template webhook's own switch, or the policy for its team; the policy can only add the requirement.
pub fn signature_required(catalog: &Catalog, webhook: &Endpoint) -> bool {
    let team = catalog.team_of(&catalog.owner_of(webhook));
    webhook.signature_required || Settings::of(catalog, team).is_on(Setting::RequireWebhookSignature)
}
