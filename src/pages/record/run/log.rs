//! What a run's commands printed: the end of it for the page, and all of it as a file.

use std::collections::BTreeMap;

use actix_web::HttpResponse;
use actix_web::http::header::{ContentDisposition, X_CONTENT_TYPE_OPTIONS};
use actix_web::web::Bytes;
use futures_util::stream;

use crate::manage::Caller;
use crate::manage::runs::{self, LogQuery};
use crate::pages::display::MAX_PREVIEW_BYTES;
use crate::pages::prelude::*;

/// The end of what one step has printed since the reader last looked.
#[derive(Default)]
pub struct LogTail {
    pub text: String,
    /// Whether something before it is left out.
    pub cut: bool,
}

impl LogTail {
    fn push(&mut self, text: &str) {
        self.text += text;
        let Some(excess) = self.text.len().checked_sub(MAX_PREVIEW_BYTES).filter(|excess| *excess > 0) else {
            return;
        };
        let start = self.text.ceil_char_boundary(excess);
        let line = self.text[start..].find('\n').filter(|end| *end < MAX_PREVIEW_BYTES / 10);
        self.text.drain(..line.map_or(start, |end| start + end + 1));
        self.cut = true;
    }
}

pub struct RunLog {
    /// The end of each step's log, by the step's position.
    pub tails: BTreeMap<usize, LogTail>,
    /// The number of the last piece read.
    pub after: i32,
}

impl RunLog {
    pub async fn read(caller: &Caller, run: &RunId, after: i32) -> Result<Self> {
        let mut run_log = Self { tails: BTreeMap::new(), after };
        loop {
            let log = runs::log(caller, run.clone(), LogQuery { position: None, after: Some(run_log.after) })
                .await?;
            for piece in &log.items {
                run_log.tails.entry(piece.position as usize).or_default().push(&piece.text);
                run_log.after = piece.number;
            }
            if !log.is_full() {
                return Ok(run_log);
            }
        }
    }
}

pub async fn download(req: PageRequest) -> Reply {
    let (run, position): (_, usize) = (runs::get(&req.caller, req.id()?).await?, req.part("position")?);
    let step = run.outlined(position).ok_or_else(|| Problem::not_found("step"))?;
    let name = format!("{}-{}.log", run.id, step.id);
    let pieces = stream::try_unfold(Some(0), move |after| {
        let (caller, id) = (req.caller.clone(), run.id.clone());
        async move {
            if after.is_none() {
                return Ok::<_, Problem>(None);
            }
            let log = runs::log(&caller, id, LogQuery { position: Some(position as i32), after }).await?;
            let text: String = log.items.iter().map(|piece| piece.text.as_str()).collect();
            Ok(Some((Bytes::from(text), log.next.filter(|_| log.is_full()))))
        }
    });
    Ok(HttpResponse::Ok()
        .content_type("text/plain; charset=utf-8")
        .insert_header((X_CONTENT_TYPE_OPTIONS, "nosniff"))
        .insert_header(ContentDisposition::attachment(name))
        .streaming(pieces))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_tail_starts_at_a_line_or_else_at_a_character() {
        for (repeated, start) in [("one € line\n", "one"), ("€", "€")] {
            let mut tail = LogTail::default();
            tail.push(repeated);
            assert!(!tail.cut);
            tail.push(&repeated.repeat(MAX_PREVIEW_BYTES));
            assert!(tail.cut && tail.text.starts_with(start), "{repeated}");
            assert!((MAX_PREVIEW_BYTES - 20..=MAX_PREVIEW_BYTES).contains(&tail.text.len()));
        }
    }
}
