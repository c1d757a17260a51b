//! Whom one viewer sees in a crowd.

use crate::protocol::{Number, Point, Rect};

/// A peer with something to show: a cursor, or else a selection, data or an activity.
#[derive(Clone, Debug)]
pub struct Candidate {
    pub key: usize,
    pub cursor: Option<Point>,
    /// Stands for its `viewing`: equal numbers for equal strings.
    pub viewing: Option<u32>,
    /// It has not moved for long enough to yield its place.
    pub still: bool,
}

/// One viewer's interest.
#[derive(Debug)]
pub struct Interest<'a> {
    pub viewport: Option<Rect>,
    pub viewing: Option<u32>,
    /// The viewer's own entry and whom it follows, which take no place.
    pub exempt: [usize; 2],
    /// Those who have a place now.
    pub held: &'a [usize],
}

/// The crowd at one moment, ready for each viewer in turn.
pub struct Sampler {
    /// Most recently active first.
    candidates: Vec<Candidate>,
    /// For each key, its index in `candidates`.
    index: Vec<Option<usize>>,
    places: usize,
}

impl Sampler {
    pub fn new(candidates: Vec<Candidate>, places: usize) -> Self {
        let mut index = vec![None; candidates.iter().map(|candidate| candidate.key + 1).max().unwrap_or(0)];
        candidates.iter().enumerate().for_each(|(at, candidate)| index[candidate.key] = Some(at));
        Self { candidates, index, places }
    }

    /// Appends the keys that get a place to `chosen`, and returns how many cursors in view got none.
    pub fn choose(&self, interest: &Interest, chosen: &mut Vec<usize>) -> usize {
        let sight = Sight::of(interest);
        let eligible = |candidate: &&Candidate| sight.covers(candidate) && !interest.exempt.contains(&candidate.key);
        let start = chosen.len();

        // Holders who still move keep their places, which is what stops the sample from flickering.
        let holders = interest.held.iter().filter_map(|key| self.get(*key)).filter(|holder| !holder.still);
        chosen.extend(holders.filter(eligible).take(self.places).map(|holder| holder.key));
        let kept = chosen.len();
        let mut others = self.candidates.iter().filter(eligible);
        while chosen.len() - start < self.places
            && let Some(candidate) = others.next()
        {
            if !chosen[start..kept].contains(&candidate.key) {
                chosen.push(candidate.key);
            }
        }

        let in_view = |candidate: &&Candidate| candidate.cursor.is_some() && sight.covers(candidate);
        let [own, followed] = interest.exempt;
        let sent = chosen[start..].iter().copied().chain([own]).chain((followed != own).then_some(followed));
        self.candidates.iter().filter(in_view).count() - sent.filter_map(|key| self.get(key)).filter(in_view).count()
    }

    fn get(&self, key: usize) -> Option<&Candidate> {
        self.candidates.get((*self.index.get(key)?)?)
    }
}

struct Sight {
    least: [f64; 2],
    most: [f64; 2],
    viewing: Option<u32>,
}

impl Sight {
    fn of(interest: &Interest) -> Self {
        let (least, most) = match interest.viewport {
            // A negative width or height reaches the other way.
            Some([Number(x), Number(y), Number(width), Number(height)]) => {
                ([x.min(x + width), y.min(y + height)], [x.max(x + width), y.max(y + height)])
            }
            None => ([f64::NEG_INFINITY; 2], [f64::INFINITY; 2]),
        };
        Self { least, most, viewing: interest.viewing }
    }

    fn covers(&self, candidate: &Candidate) -> bool {
        let inside = |[Number(x), Number(y)]: Point| {
            // No short circuit: these branches could not be predicted.
            (self.least[0] <= x) & (x <= self.most[0]) & (self.least[1] <= y) & (y <= self.most[1])
        };
        self.viewing.zip(candidate.viewing).is_none_or(|(ours, theirs)| ours == theirs)
            & candidate.cursor.is_none_or(inside)
    }
}
