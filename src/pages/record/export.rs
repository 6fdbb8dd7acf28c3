//! The filtered ledger as CSV, read and sent a page at a time, so that it needs no limit.

use actix_web::HttpResponse;
use actix_web::http::header::ContentDisposition;
use actix_web::web::Bytes;
use futures_util::{StreamExt, stream};

use crate::manage::decisions::{self, DecisionView};
use crate::pages::prelude::*;
use crate::web::query::MAX_LIMIT;

/// A heading, and how to read its cell.
type CsvColumn = (&'static str, fn(&DecisionView) -> String);

const COLUMNS: [CsvColumn; 15] = [
    ("id", |row| row.id.to_string()),
    ("createdAt", |row| row.created_at.to_string()),
    ("outcome", |row| row.outcome.to_string()),
    ("code", |row| or_blank(&row.code)),
    ("reason", |row| row.reason.to_string()),
    ("summary", |row| row.summary.clone()),
    ("automationId", |row| or_blank(&row.automation_id)),
    ("automationName", |row| row.automation_name.clone()),
    ("revision", |row| row.revision.to_string()),
    ("source", |row| row.source.to_string()),
    ("ownerName", |row| row.owner_name.clone()),
    ("subjectKey", |row| or_blank(&row.subject_key)),
    ("scopeKey", |row| or_blank(&row.scope_key)),
    ("runId", |row| or_blank(&row.run_id)),
    ("deliveryId", |row| or_blank(&row.delivery_id)),
];

fn or_blank(value: &Option<impl ToString>) -> String {
    value.as_ref().map(ToString::to_string).unwrap_or_default()
}

/// Spreadsheets run a cell that starts like a formula; an apostrophe makes it text.
fn as_text(cell: String) -> String {
    let formula = cell.starts_with(['\t', '\r']) || cell.trim_start().starts_with(['=', '+', '-', '@']);
    if formula { format!("'{cell}") } else { cell }
}

fn encode(records: impl IntoIterator<Item = [String; COLUMNS.len()]>) -> Result<Bytes> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    let written = records.into_iter().try_for_each(|record| writer.write_record(record));
    let bytes = written.ok().and_then(|()| writer.into_inner().ok());
    bytes.map(Bytes::from).ok_or_else(|| Code::Internal.because("The CSV could not be written."))
}

fn rows(decisions: &[DecisionView]) -> Result<Bytes> {
    encode(decisions.iter().map(|decision| COLUMNS.map(|(_, cell)| as_text(cell(decision)))))
}

/// The first page is read before answering, so a bad filter gets an error page. A later failure breaks the
/// connection, and the browser reports a failed download instead of keeping a short file.
pub async fn ledger(req: PageRequest) -> Reply {
    let query = super::decisions::query(&req)?;
    let first = decisions::list(&req.caller, query.clone(), PageOptions::first(MAX_LIMIT)).await?;
    let start = [encode([COLUMNS.map(|(heading, _)| heading.to_owned())]), rows(&first.items)];
    let name = req.engine.app_state.clock.now().format("ledger-%Y-%m-%d.csv");
    let rest = stream::try_unfold(first.next, move |cursor| {
        let (caller, query) = (req.caller.clone(), query.clone());
        async move {
            if cursor.is_none() {
                return Ok(None);
            }
            let older =
                decisions::list(&caller, query, PageOptions { cursor, ..PageOptions::first(MAX_LIMIT) })
                    .await?;
            Ok(Some((rows(&older.items)?, older.next)))
        }
    });
    Ok(HttpResponse::Ok()
        .content_type("text/csv; charset=utf-8")
        .insert_header(ContentDisposition::attachment(name))
        .streaming(stream::iter(start).chain(rest)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_cell_starts_like_a_formula() {
        for formula in ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t1", "\r1"] {
            assert_eq!(as_text(formula.to_owned()), format!("'{formula}"));
        }
        assert_eq!(as_text("a = b".to_owned()), "a = b");
    }
}
