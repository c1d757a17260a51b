//! The rule for who gets a place in one member's sample of a crowd.

use crate::{
    protocol::{Number, Point, Rect},
    room::roster::EntryKey,
};

/// An entry with something to show: a cursor, or else a selection, data or an activity.
#[derive(Clone, Debug)]
pub struct Candidate {
    pub key: EntryKey,
    pub cursor: Option<Point>,
    /// Stands for its `viewing`: equal numbers for equal strings.
    pub viewing: Option<u32>,
    /// It has been still for long enough to yield its place.
    pub still: bool,
}

/// What one member is looking at.
#[derive(Debug)]
pub struct Viewpoint<'a> {
    pub viewport: Option<Rect>,
    pub viewing: Option<u32>,
    /// The member's own entry and the one that it follows, which take no place.
    pub exempt: [EntryKey; 2],
    /// Those who have a place now.
    pub holders: &'a [EntryKey],
}

pub struct Candidates {
    /// Most recently active first.
    candidates: Vec<Candidate>,
    /// For each key, its index in `candidates`.
    positions: Vec<Option<usize>>,
    places: usize,
}

impl Candidates {
    pub fn new(candidates: Vec<Candidate>, places: usize) -> Self {
        let mut positions = vec![None; candidates.iter().map(|candidate| candidate.key + 1).max().unwrap_or(0)];
        candidates.iter().enumerate().for_each(|(at, candidate)| positions[candidate.key] = Some(at));
        Self { candidates, positions, places }
    }

    /// Returns those who get a place, and how many cursors in view get none.
    pub fn choose(&self, viewpoint: &Viewpoint) -> (Vec<EntryKey>, usize) {
        let area = VisibleArea::of(viewpoint);
        let eligible = |candidate: &&Candidate| area.covers(candidate) && !viewpoint.exempt.contains(&candidate.key);
        let mut chosen = Vec::with_capacity(viewpoint.holders.len());

        // Holders who still move keep their places, which is what stops the sample from flickering.
        let holders = viewpoint.holders.iter().filter_map(|key| self.get(*key)).filter(|holder| !holder.still);
        chosen.extend(holders.filter(eligible).take(self.places).map(|holder| holder.key));
        let kept = chosen.len();
        let mut others = self.candidates.iter().filter(eligible);
        while chosen.len() < self.places
            && let Some(candidate) = others.next()
        {
            if !chosen[..kept].contains(&candidate.key) {
                chosen.push(candidate.key);
            }
        }

        let in_view = |candidate: &&Candidate| candidate.cursor.is_some() && area.covers(candidate);
        let [own, followed] = viewpoint.exempt;
        let sent = chosen.iter().copied().chain([own]).chain((followed != own).then_some(followed));
        let sent = sent.filter_map(|key| self.get(key)).filter(in_view).count();
        (chosen, self.candidates.iter().filter(in_view).count() - sent)
    }

    fn get(&self, key: EntryKey) -> Option<&Candidate> {
        self.candidates.get((*self.positions.get(key)?)?)
    }
}

struct VisibleArea {
    least: [f64; 2],
    most: [f64; 2],
    viewing: Option<u32>,
}

impl VisibleArea {
    fn of(viewpoint: &Viewpoint) -> Self {
        let (least, most) = match viewpoint.viewport {
            // A negative width or height reaches the other way.
            Some([Number(x), Number(y), Number(width), Number(height)]) => {
                ([x.min(x + width), y.min(y + height)], [x.max(x + width), y.max(y + height)])
            }
            None => ([f64::NEG_INFINITY; 2], [f64::INFINITY; 2]),
        };
        Self { least, most, viewing: viewpoint.viewing }
    }

    fn covers(&self, candidate: &Candidate) -> bool {
        let inside = |[Number(x), Number(y)]: Point| {
            // `&` rather than `&&`, because the processor could not predict these branches.
            (self.least[0] <= x) & (x <= self.most[0]) & (self.least[1] <= y) & (y <= self.most[1])
        };
        self.viewing.zip(candidate.viewing).is_none_or(|(ours, theirs)| ours == theirs)
            & candidate.cursor.is_none_or(inside)
    }
}
