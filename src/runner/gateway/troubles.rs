//! What went wrong with a command's calls, kept so that the step's error can name it.

use std::time::Duration;

use crate::domain::commands::{CommandBudget, Shortfall};
use crate::domain::money::Usd;
use crate::domain::redactor::Redactor;

/// A step's error has room for no more.
const MAX_REFUSALS: usize = 2;

#[derive(Default)]
pub(super) struct Troubles {
    /// When the budget first refused a call, and what the latest such call needed.
    out_of_money: Option<(Duration, Usd)>,
    /// Whether the latest answer ran into a limit that the budget had lowered.
    was_cut_short: bool,
    /// The latest different reasons for which the gateway refused a request.
    refusals: Vec<String>,
    /// How the provider failed, if it has not answered since.
    fault: Option<String>,
}

/// What a gateway has to say about how its command ended.
#[derive(Default)]
pub(in crate::runner) struct Report {
    /// The step's error, if the budget refused a call.
    pub(super) stopped: Option<String>,
    /// The step's error if the command failed, which it then did for want of money.
    cut_short: Option<String>,
    /// Sentences to add to the error of a command that failed.
    causes: Vec<String>,
}

impl Report {
    /// The step's error, if its budget is why the command ended. An agent may exit with 0 after a refusal, with its
    /// work half done.
    pub fn budget_error(&self, has_failed: bool) -> Option<&str> {
        self.stopped.as_deref().or(self.cut_short.as_deref().filter(|_| has_failed))
    }

    /// The error of a command that failed, followed by what went wrong with its calls.
    pub fn explain(&self, error: String) -> String {
        if self.causes.is_empty() {
            return error;
        }
        format!("{}. {}", error.trim_end_matches('.'), self.causes.join(" "))
    }
}

impl Troubles {
    pub fn note_out_of_money(&mut self, now: Duration, needed: Usd) {
        self.out_of_money = Some((self.out_of_money_since().unwrap_or(now), needed));
    }

    pub fn out_of_money_since(&self) -> Option<Duration> {
        self.out_of_money.map(|(since, _)| since)
    }

    pub fn note_refusal(&mut self, reason: &str) {
        self.refusals.retain(|earlier| earlier != reason);
        self.refusals.insert(0, reason.to_owned());
        self.refusals.truncate(MAX_REFUSALS);
    }

    pub fn note_fault(&mut self, fault: String) {
        self.fault = Some(fault);
    }

    pub fn note_answer(&mut self, was_cut_short: bool) {
        (self.fault, self.was_cut_short) = (None, was_cut_short);
    }

    /// The sentences may quote a request, and so a secret.
    pub fn report(&self, budget: CommandBudget, lost: Usd, redactor: &Redactor) -> Report {
        let explain = |shortfall: Shortfall| {
            let error = budget.explain(shortfall);
            if lost > Usd::default() {
                format!("{error}. Of what is spent, {lost} is the worst case of calls that broke off")
            } else {
                error
            }
        };
        let refusals =
            self.refusals.iter().map(|reason| format!("A call to the model was refused. {reason}"));
        Report {
            stopped: self.out_of_money.map(|(_, needed)| explain(Shortfall::Refused { needed })),
            cut_short: self.was_cut_short.then(|| explain(Shortfall::CutShort)),
            causes: self.fault.iter().cloned().chain(refusals).map(|cause| redactor.text(&cause)).collect(),
        }
    }
}
