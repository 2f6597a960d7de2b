//! What passes between a run and the program around it while it runs.

use std::{
    fmt,
    panic::AssertUnwindSafe,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

/// Stops the runs that were given it by [`Config::cancel`](crate::Config::cancel). Clones share one state.
///
/// ```
/// use flow_core::{ErrorKind, prelude::*};
///
/// let token = Cancel::new();
/// token.cancel();
/// let result = pipeline! { from { n = 1 }; }.with(Config::new().cancel(token)).collect();
/// assert_eq!(result.unwrap_err().kind(), ErrorKind::Cancelled);
/// ```
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl Cancel {
    /// A token that has not been cancelled.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes each run fail with [`ErrorKind::Cancelled`](crate::ErrorKind::Cancelled) at its next batch, and
    /// leave every output as it was. It cannot be undone.
    pub fn cancel(&self) {
        self.0.store(true, Relaxed);
    }

    /// Whether this token or a clone has been cancelled.
    pub fn is_cancelled(&self) -> bool {
        self.0.load(Relaxed)
    }
}

/// Says that a run did as documented, but probably not as meant. `Display` gives one line, whose wording
/// may change.
#[derive(Clone, Debug)]
pub struct Warning(pub(crate) String);

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A user's function, with all the traits that `Config` has.
pub struct Callback<T>(AssertUnwindSafe<Shared<T>>);

type Shared<T> = Arc<dyn Fn(&T) + Send + Sync>;

impl<T> Callback<T> {
    pub fn new(function: impl Fn(&T) + Send + Sync + 'static) -> Self {
        Self(AssertUnwindSafe(Arc::new(function)))
    }

    pub fn call(&self, value: &T) {
        (self.0.0)(value);
    }
}

impl<T> Clone for Callback<T> {
    fn clone(&self) -> Self {
        Self(AssertUnwindSafe(self.0.0.clone()))
    }
}

impl<T> fmt::Debug for Callback<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("…")
    }
}
