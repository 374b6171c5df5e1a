//! Opening the review screen, and going from one session's to the next.

use super::{
    Action, Address, Call, Key, Page, View,
    review::{Comments, Outcome, ReviewScreen},
};

impl View {
    pub fn open_review(&mut self, address: Address) {
        self.select(address.clone());
        (self.page, self.review, self.comments) =
            (Page::Review, Some(ReviewScreen::new(address)), Comments::default());
    }

    /// For a view that is opened for this alone.
    pub fn only_review(&mut self, address: Address) {
        self.is_only_reviewing = true;
        self.open_review(address);
    }

    pub(super) fn refresh_review(&mut self) -> Option<Call> {
        let review = self
            .review
            .as_mut()
            .filter(|review| self.page == Page::Review && review.is_wanted && !self.is_loading_review)?;
        (review.is_wanted, self.is_loading_review) = (false, true);
        Some(review.load())
    }

    pub(super) fn take_review(&mut self, call: &Call, result: Result<String, String>) {
        self.is_loading_review = false;
        let Some(review) = self.review.as_mut().filter(|review| review.load() == *call) else { return };
        // A login script on another machine may print a greeting first.
        match result.and_then(|json| {
            serde_json::from_str(json.lines().last().unwrap_or_default()).map_err(|error| error.to_string())
        }) {
            Ok(shown) => review.show(shown),
            Err(error) => self.complain(&error),
        }
    }

    /// A comment that was written meanwhile has yet to be sent.
    pub(super) fn finish_sending(&mut self, address: &Address, result: Result<String, String>) {
        let sent = self.sent_comments.take().unwrap_or_default();
        if let Err(error) = result {
            return self.complain(&error);
        }
        if self.review.as_ref().is_some_and(|review| review.address == *address) {
            self.comments.remove_all(&sent);
        }
        self.inform("The comments have been sent.");
    }

    /// They are gone through from the oldest, round and round.
    fn next_to_review(&self, current: &Address) -> Option<Address> {
        let mut waiting: Vec<_> =
            self.fleet.rows().filter(|(address, row)| *address == current || row.awaits_review()).collect();
        waiting.sort_by_key(|(_, row)| row.created);
        let at = waiting.iter().position(|(address, _)| *address == current).map_or(0, |at| at + 1);
        waiting
            .get(at)
            .or(waiting.first())
            .map(|(address, _)| (*address).clone())
            .filter(|next| next != current)
    }

    pub(super) fn press_in_review(&mut self, key: Key) -> Option<Action> {
        let shown = self.review.as_mut().and_then(|review| Some((self.fleet.row(&review.address)?, review)));
        match shown.map_or(Outcome::Close, |(row, review)| review.press(key, row, &mut self.comments)) {
            Outcome::Stay => {}
            Outcome::Call(Call::Comments { .. }) if self.sent_comments.is_some() => {
                self.inform("The comments are being sent.")
            }
            Outcome::Call(call @ Call::Comments { .. }) => {
                self.sent_comments = Some(self.comments.clone());
                return Some(Action::Call(call));
            }
            Outcome::Call(call) => return Some(Action::Call(call)),
            Outcome::Say(words) => self.inform(words),
            Outcome::Next => match self.next_to_review(self.selected.as_ref()?) {
                Some(next) => self.open_review(next),
                None => self.inform("No other session waits for review."),
            },
            Outcome::Close if self.is_only_reviewing => return Some(Action::Back),
            Outcome::Close => {
                (self.page, self.review, self.comments) = (Page::List, None, Comments::default())
            }
        }
        None
    }
}
