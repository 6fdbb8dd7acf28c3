//! The threads that asynchronous work runs on.

use std::sync::{LazyLock, mpsc};
use std::thread::JoinHandle;

use actix_web::rt::System;
use tokio::runtime::Handle;
use tokio::sync::oneshot;

/// Waits for a future, with one runtime that all tests share driving its sockets and timers.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    static RUNTIME: LazyLock<Handle> = LazyLock::new(|| {
        sluicegate::clients::sandbox::use_launcher(super::process::binary());
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let handle = runtime.handle().clone();
        std::thread::spawn(move || runtime.block_on(std::future::pending::<()>()));
        handle
    });
    RUNTIME.block_on(future)
}

/// A server on its own thread. Dropping this stops it and waits.
pub struct Background {
    stop: Option<oneshot::Sender<()>>,
    thread: Option<JoinHandle<()>>,
}

impl Background {
    /// `start` returns what the test needs to know, and the future that stops the server.
    pub fn start<T: Send + 'static, Stop: Future<Output = ()>>(
        start: impl AsyncFnOnce() -> (T, Stop) + Send + 'static,
    ) -> (Self, T) {
        sluicegate::clients::sandbox::use_launcher(super::process::binary());
        let ((tell, told), (stop, stopped)) = (mpsc::channel(), oneshot::channel());
        let thread = std::thread::spawn(move || {
            System::new().block_on(async move {
                let (started, stop) = start().await;
                tell.send(started).unwrap();
                stopped.await.ok();
                stop.await;
            });
        });
        (Self { stop: Some(stop), thread: Some(thread) }, told.recv().expect("the server should start"))
    }

    pub fn stop(&mut self) {
        self.stop = None;
        let ended = self.thread.take().map_or(Ok(()), JoinHandle::join);
        assert!(ended.is_ok() || std::thread::panicking(), "the server's thread panicked");
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        self.stop();
    }
}
