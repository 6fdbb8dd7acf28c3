//! What an admin grants to a team, because steps reach it with the server's own credentials.

/// A kind of thing that a team may use only once an admin has granted it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Grant {
    Command,
    Workspace,
    MailRecipient,
    SlackChannel,
    JiraProject,
    TaskQueue,
}

impl Grant {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Command => "command",
            Self::Workspace => "workspace",
            Self::MailRecipient => "mail recipient",
            Self::SlackChannel => "Slack channel",
            Self::JiraProject => "Jira project",
            Self::TaskQueue => "Temporal task queue",
        }
    }

    /// `*` covers anything, and `@example.com` every address of that domain.
    pub fn covers(self, granted: &str, asked: &str) -> bool {
        let (granted, asked) = (granted.trim(), asked.trim());
        granted == "*"
            || match self {
                Self::Command | Self::Workspace | Self::JiraProject | Self::TaskQueue => granted == asked,
                Self::SlackChannel => {
                    granted.trim_start_matches('#').eq_ignore_ascii_case(asked.trim_start_matches('#'))
                }
                Self::MailRecipient => {
                    let domain = granted.trim_start_matches('*').trim_start_matches('@');
                    let (address, host) = (asked, asked.split_once('@').map(|(_, host)| host));
                    granted.eq_ignore_ascii_case(address)
                        || host.is_some_and(|host| host.eq_ignore_ascii_case(domain))
                }
            }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_domain_covers_its_own_addresses_only() {
        for granted in ["@Example.com", "*@example.com", "example.com"] {
            assert!(Grant::MailRecipient.covers(granted, "ops@example.com"), "{granted}");
            assert!(!Grant::MailRecipient.covers(granted, "ops@notexample.com"), "{granted}");
            assert!(!Grant::MailRecipient.covers(granted, "ops@example.com.example.org"), "{granted}");
        }
        assert!(!Grant::MailRecipient.covers("ops@example.com", "dev@example.com"));
    }

    #[test]
    fn a_channel_is_the_same_with_or_without_its_hash() {
        assert!(Grant::SlackChannel.covers("#Deploys", " deploys"));
        assert!(!Grant::SlackChannel.covers("#deploys", "#deploys-eu"));
    }
}
