//! Object stores and web servers. Only `client` needs the `object-store` feature, and only it is async.

// Each module imports only from those above it.
mod url;

mod interface;

#[cfg(feature = "object-store")]
mod client;

mod address;

mod download;
mod intent;
mod upload;

mod snapshot;

pub use address::{Address, look_up, stream};
pub use download::{Download, Held};
pub use intent::{Intent, Lease};
pub use interface::Object;
pub use snapshot::Snapshot;
pub use upload::Upload;
pub use url::{is_url, is_web, variables_for, without_secrets};
