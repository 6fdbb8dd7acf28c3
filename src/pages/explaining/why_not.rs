//! "Why didn't it fire?", on one page.

use crate::explain::why_not::{self, Check, CheckStatus, WhyNot};
use crate::manage::automations::{self, AutomationView};
use crate::pages::display;
use crate::pages::prelude::*;

#[derive(Template)]
#[template(path = "explaining/why_not.html", blocks = ["checks"])]
struct WhyNotPage {
    shell: Shell,
    item: AutomationView,
    why: WhyNot,
}

impl WhyNotPage {
    fn glyph(&self, check: &Check) -> &'static str {
        match check.status {
            CheckStatus::Blocked => "x",
            CheckStatus::Warning => "triangle-alert",
            CheckStatus::Fine => "check",
        }
    }
}

pub async fn show(req: PageRequest) -> Reply {
    let view = WhyNotPage {
        item: automations::get(&req.caller, req.id()?).await?,
        why: why_not::ask(&req.caller, req.id()?).await?,
        shell: req.shell(Section::Automations),
    };
    if req.is_partial() { page(view.as_checks()) } else { page(view) }
}
