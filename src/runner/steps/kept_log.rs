//! What is kept of one attempt's log: all of it up to a limit, and past that its start and its end.

use std::collections::VecDeque;

use crate::store::ledger::logs::LogUpdate;

/// The end is held in about this many pieces, and the oldest goes whole.
const PIECES: usize = 16;

struct Piece {
    /// Given when it is first handed over to be stored. Nothing is added to it after that.
    number: Option<i32>,
    text: String,
}

/// Pieces are numbered from 1, and keep their numbers, so that storing one twice does no harm.
pub(super) struct KeptLog {
    /// How much more the start may take.
    start_room: usize,
    /// The part of the start that is not stored yet.
    start: Vec<Piece>,
    end_limit: usize,
    end: VecDeque<Piece>,
    end_bytes: usize,
    /// The number between the start and the end, which is left free for the mark of what is missing.
    gap: Option<i32>,
    is_cut: bool,
    last_number: i32,
    stored_number: i32,
}

impl KeptLog {
    pub fn new(limit: usize) -> Self {
        Self {
            start_room: limit / 2,
            start: Vec::new(),
            end_limit: limit,
            end: VecDeque::new(),
            end_bytes: 0,
            gap: None,
            is_cut: false,
            last_number: 0,
            stored_number: 0,
        }
    }

    /// Whether the log has passed its limit.
    pub fn is_cut(&self) -> bool {
        self.is_cut
    }

    pub fn push(&mut self, text: &str) {
        for line in text.split_inclusive('\n') {
            match self.start_room.checked_sub(line.len()) {
                Some(room) => {
                    (self.start_room, self.end_limit) = (room, self.end_limit - line.len());
                    match self.start.last_mut().filter(|piece| piece.number.is_none()) {
                        Some(piece) => piece.text += line,
                        None => self.start.push(Piece { number: None, text: line.to_owned() }),
                    }
                }
                None => self.push_to_end(line),
            }
        }
    }

    fn push_to_end(&mut self, whole: &str) {
        let line = &whole[whole.ceil_char_boundary(whole.len().saturating_sub(self.end_limit))..];
        let most = self.end_limit / PIECES;
        match self
            .end
            .back_mut()
            .filter(|piece| piece.number.is_none() && piece.text.len() + line.len() <= most)
        {
            Some(piece) => piece.text += line,
            None => self.end.push_back(Piece { number: None, text: line.to_owned() }),
        }
        (self.start_room, self.end_bytes) = (0, self.end_bytes + line.len());
        self.is_cut |= line.len() < whole.len();
        while self.end_bytes > self.end_limit
            && let Some(oldest) = self.end.pop_front()
        {
            (self.end_bytes, self.is_cut) = (self.end_bytes - oldest.text.len(), true);
        }
    }

    /// What storage lacks, or `None` if it is up to date. The same comes again until `mark_stored` is called.
    pub fn update(&mut self) -> Option<LogUpdate> {
        let mut next = || {
            self.last_number += 1;
            self.last_number
        };
        for piece in &mut self.start {
            piece.number.get_or_insert_with(&mut next);
        }
        for piece in &mut self.end {
            self.gap.get_or_insert_with(&mut next);
            piece.number.get_or_insert_with(&mut next);
        }
        let fresh =
            self.start.iter().chain(&self.end).filter(|piece| piece.number > Some(self.stored_number));
        let mut pieces = Vec::from_iter(fresh.filter_map(|piece| Some((piece.number?, piece.text.clone()))));
        if pieces.is_empty() {
            return None;
        }
        let mut dropped = None;
        if let Some((gap, oldest)) = self.gap.zip(self.end.front().and_then(|piece| piece.number))
            && self.is_cut
        {
            let mark = "[The log passed the command's output limit, so its middle is not kept.]\n";
            pieces.push((gap, mark.to_owned()));
            dropped = Some(gap + 1..oldest);
        }
        Some(LogUpdate { pieces, dropped })
    }

    pub fn mark_stored(&mut self) {
        self.start.clear();
        self.stored_number = self.last_number;
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    fn stored(lines: &[String], limit: usize, store_every: usize) -> String {
        let (mut log, mut rows) = (KeptLog::new(limit), BTreeMap::new());
        for some in lines.chunks(store_every) {
            log.push(&some.concat());
            let LogUpdate { pieces, dropped } = log.update().unwrap();
            rows.retain(|number, _| dropped.as_ref().is_none_or(|dropped| !dropped.contains(number)));
            rows.extend(pieces);
            log.mark_stored();
            assert!(log.update().is_none());
        }
        rows.into_values().collect()
    }

    #[test]
    fn a_log_is_whole_up_to_its_limit_and_then_keeps_its_start_and_its_end() {
        let lines = Vec::from_iter((0..1000).map(|number| format!("é {number}\n")));
        let whole = lines.concat();
        for store_every in [1, 7, 1000] {
            assert_eq!(stored(&lines, whole.len(), store_every), whole);
            for limit in [20, 500, whole.len() - 1] {
                let kept = stored(&lines, limit, store_every);
                let (start, rest) = kept.split_once('[').unwrap();
                let end = rest.split_once("]\n").unwrap().1;
                assert!(start.starts_with("é 0\n") && whole.starts_with(start), "{kept}");
                assert!(end.ends_with("é 999\n") && whole.ends_with(end), "{kept}");
                assert!((limit * 2 / 3..=limit).contains(&(start.len() + end.len())), "{kept}");
            }
        }
    }

    #[test]
    fn a_line_longer_than_the_limit_keeps_its_end() {
        assert!(stored(&["€".repeat(100) + "!"], 9, 1).ends_with("]\n€€!"));
    }
}
