//! What a run's agents did: live under each step, and page by page on a page of its own.

use crate::domain::text::{clip, single_spaced};
use crate::domain::transcript::{Tally, Turn, TurnStatus};
use crate::manage::Caller;
use crate::manage::runs::{self, RunView, TranscriptNews, TranscriptQuery, TurnView};
use crate::pages::prelude::*;
use crate::pages::request::render;

/// A prompt with more characters or lines than this is folded.
const SHORT_PROMPT: (usize, usize) = (400, 4);
const GIST_CHARS: usize = 200;

/// One step's turns under their totals.
#[derive(Template)]
#[template(path = "record/run/transcript.html")]
struct Panel<'a> {
    position: usize,
    turns: Vec<&'a TurnView>,
    total: Tally,
    /// The address of the page that has all turns, unless this is that page.
    whole: Option<String>,
    is_cut: bool,
}

/// The turns that a run's page lacks. There are none for a reader who may not read bodies.
pub struct RunTranscript {
    run: RunId,
    news: Option<TranscriptNews>,
    seen: i32,
}

impl RunTranscript {
    /// Reads the turns that have changed since the revision `seen`.
    pub async fn read(caller: &Caller, run: &RunView, seen: i32) -> Result<Self> {
        let news = if run.can_manage && run.outline.iter().any(|step| step.kind.is_heavy()) {
            Some(runs::transcript_news(caller, run.id.clone(), seen).await?)
        } else {
            None
        };
        Ok(Self { run: run.id.clone(), news, seen })
    }

    pub fn revision(&self) -> i32 {
        self.news.as_ref().map_or(self.seen, |news| news.revision)
    }

    pub fn has_changed(&self) -> bool {
        self.revision() != self.seen
    }

    /// The markup of one step's panel, which is hidden until it has a turn.
    pub fn panel(&self, position: &usize) -> Result<String> {
        let Some(news) = &self.news else { return Ok(String::new()) };
        let step = *position as i32;
        render(&Panel {
            position: *position,
            turns: news.turns.iter().filter(|turn| turn.position == step).collect(),
            total: news.totals.get(&step).copied().unwrap_or_default(),
            whole: Some(format!("/runs/{}/steps/{position}/transcript", self.run)),
            is_cut: news.cut_positions.contains(&step),
        })
    }

    /// The panels of the steps that have turns. `transcript.js` merges them into those on the page.
    pub fn panels(&self) -> Result<String> {
        let positions = self.news.iter().flat_map(|news| news.totals.keys());
        positions.map(|position| self.panel(&(*position as usize))).collect()
    }
}

#[derive(Template)]
#[template(path = "record/run/transcript_page.html")]
struct TranscriptPage {
    shell: Shell,
    run: RunView,
    step: String,
    /// Empty if the step has no turns.
    panel: String,
    address: String,
    is_first_page: bool,
    next: Option<String>,
}

pub async fn show(req: PageRequest) -> Reply {
    let (run, position): (_, usize) = (runs::get(&req.caller, req.id()?).await?, req.part("position")?);
    let step = run.outlined(position).ok_or_else(|| Problem::not_found("step"))?.id.clone();
    let (query, window) = (TranscriptQuery { position: Some(position as i32) }, req.window()?);
    let is_first_page = window.cursor.is_none();
    let found = runs::transcript(&req.caller, run.id.clone(), query, window).await?;
    let panel = Panel {
        position,
        turns: found.items.iter().collect(),
        total: found.total,
        whole: None,
        is_cut: false,
    };
    let panel = if found.items.is_empty() { String::new() } else { render(&panel)? };
    let address = format!("/runs/{}/steps/{position}/transcript", run.id);
    page(TranscriptPage {
        shell: req.shell(Section::Runs),
        run,
        step,
        panel,
        address,
        is_first_page,
        next: found.next,
    })
}

impl Badge for TurnStatus {
    fn badge(&self) -> (&'static str, &'static str) {
        match self {
            Self::Answering => ("busy", "Answering"),
            Self::Answered => ("good", "Answered"),
            Self::OutOfTokens => ("warn", "Out of tokens"),
            Self::Declined => ("warn", "Declined by the model"),
            Self::CutOff => ("warn", "Cut off"),
            Self::Refused => ("warn", "Refused"),
            Self::Failed => ("bad", "Failed"),
        }
    }
}

/// A count of tokens in a few characters, such as 950, 12.4k or 1.3M.
fn short_count(count: u64) -> String {
    match count {
        0..1_000 => count.to_string(),
        1_000..999_950 => format!("{:.1}k", count as f64 / 1e3),
        _ => format!("{:.1}M", count as f64 / 1e6),
    }
}

impl Panel<'_> {
    fn totals(&self, tally: &Tally) -> String {
        let (input, output) = (short_count(tally.input_tokens), short_count(tally.output_tokens));
        let unknown = if tally.cost_unknown { ", partly unknown" } else { "" };
        format!(
            "{} · {input} in · {output} out · {}{unknown}",
            counted(tally.turns as i64, "turn"),
            tally.cost_usd
        )
    }

    fn figures(&self, turn: &Turn) -> String {
        match (turn.tokens, turn.cost_usd) {
            (Some(tokens), Some(cost)) => {
                format!("{} in · {} out · {cost}", short_count(tokens.input), short_count(tokens.output))
            }
            (None, Some(cost)) => format!("Cost unknown, at most {cost}"),
            (_, None) if turn.status == TurnStatus::CutOff => "Cost unknown".to_owned(),
            (_, None) => String::new(),
        }
    }

    fn is_folded(&self, turn: &Turn) -> bool {
        let (prompt, (chars, lines)) = (turn.prompt.as_deref().unwrap_or_default(), SHORT_PROMPT);
        turn.is_repeat || prompt.chars().count() > chars || prompt.lines().count() > lines
    }

    fn gist(&self, text: &str) -> String {
        clip(&single_spaced(text), GIST_CHARS)
    }

    /// The number of the first turn that was left out before this one, or else its own.
    fn first_covered(&self, view: &TurnView) -> i64 {
        i64::from(view.number) - view.turn.left_out_before.map_or(0, |tally| tally.turns as i64)
    }

    /// The number of the turn's conversation, unless it is the first.
    fn conversation(&self, turn: &Turn) -> Option<u32> {
        turn.conversation.filter(|number| *number > 1)
    }
}
