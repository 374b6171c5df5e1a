//! Ends processes on threads of their own, since some take their time and a host must keep answering.

use std::sync::LazyLock;
use tokio::sync::watch;

/// How many terminations are under way.
static ACTIVE: LazyLock<watch::Sender<usize>> = LazyLock::new(|| watch::Sender::new(0));

/// Other work that must be over before the next process starts can be given to it too.
pub fn start(terminate: impl FnOnce() + Send + 'static) {
    ACTIVE.send_modify(|count| *count += 1);
    std::thread::spawn(move || {
        terminate();
        ACTIVE.send_modify(|count| *count -= 1);
    });
}

pub fn is_busy() -> bool {
    *ACTIVE.borrow() > 0
}

/// Returns once everything that was told to end has gone.
pub async fn idle() {
    // This fails only if the sender is dropped, and a static never is.
    let _ = ACTIVE.subscribe().wait_for(|count| *count == 0).await;
}

pub fn wait() -> std::io::Result<()> {
    if is_busy() { crate::task::block_on(idle()) } else { Ok(()) }
}
