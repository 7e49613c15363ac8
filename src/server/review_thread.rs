//! Reviews have a thread and API connections of their own. So a relist or a scrape never holds one up, and no review
//! pays for waking a second thread, which costs more than judging it.

use anyhow::Context;
use tokio::{net::TcpListener, sync::oneshot};

use crate::sources::{self, api};

/// Starts `serve` on that thread, and gives a future of its end.
pub fn spawn<F: Future<Output = ()>>(
    listener: TcpListener,
    config: kube::Config,
    serve: impl FnOnce(TcpListener) -> F + Send + 'static,
) -> anyhow::Result<impl Future<Output = anyhow::Result<()>>> {
    let (listener, (report, ended)) = (listener.into_std()?, oneshot::channel());
    let run = move || {
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            api::use_on_this_thread(sources::client(config)?);
            serve(TcpListener::from_std(listener)?).await;
            anyhow::Ok(())
        })
    };
    std::thread::Builder::new().name("reviews".into()).spawn(move || report.send(run()))?;
    Ok(async { ended.await.context("the thread of the reviews panicked")? })
}
