//! The tokens of cargo's jobserver, which limits the parallelism of everything that cargo runs.

use std::num::NonZero;
use std::sync::LazyLock;
use std::{io, thread};

use jobserver::{Acquired, Client, HelperThread};

static CARGO_JOBSERVER: LazyLock<Option<Client>> = LazyLock::new(|| {
    // SAFETY: The descriptors named in the environment are the ones that cargo passed to this
    // build script, and the client uses duplicates of them.
    unsafe { Client::from_env() }
});

/// The tokens that this build holds. A build script always holds one implicit token.
pub(super) struct TokenPool {
    acquired_tokens: Vec<Acquired>,
    helper_thread: HelperThread,
    has_pending_request: bool,
}

impl TokenPool {
    /// Without cargo's jobserver, there is one token per CPU.
    ///
    /// `on_token` receives each requested token on another thread, and must pass it to `add_token`.
    pub(super) fn new(
        on_token: impl FnMut(io::Result<Acquired>) + Send + 'static,
    ) -> io::Result<Self> {
        let client = match &*CARGO_JOBSERVER {
            Some(client) => client.clone(),
            None => Client::new(thread::available_parallelism().map_or(1, NonZero::get) - 1)?,
        };
        let helper_thread = client.into_helper_thread(on_token)?;
        Ok(Self { acquired_tokens: Vec::new(), helper_thread, has_pending_request: false })
    }

    /// Includes the implicit token.
    pub(super) fn get_token_count(&self) -> usize {
        self.acquired_tokens.len() + 1
    }

    pub(super) fn request_token(&mut self) {
        if !self.has_pending_request {
            self.helper_thread.request_token();
            self.has_pending_request = true;
        }
    }

    pub(super) fn add_token(&mut self, token: Acquired) {
        self.acquired_tokens.push(token);
        self.has_pending_request = false;
    }

    /// Returns all but `used_count` tokens to the jobserver.
    pub(super) fn release_unused_tokens(&mut self, used_count: usize) {
        self.acquired_tokens.truncate(used_count.saturating_sub(1));
    }
}
