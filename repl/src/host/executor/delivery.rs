//! The jobs that bring a session's work to a branch.

use super::Scope;
use crate::{
    delivery::{after, landing_target, queue::Queue, worktree_of},
    host::mailbox::Mailbox,
    process::{
        self,
        pipe::{Capture, Piped},
    },
    store::SessionDir,
    verify::{RunningProbe, blocking},
};
use anyhow::{Context, Result};
use fleetsh_shared::{
    format::delivery::{ForgeCall, Order, Progress, Report},
    model::Usage,
    session::{DeliveryJob, Input, JobId},
    verify::JobResult,
};
use futures_util::FutureExt;

pub fn start(
    id: JobId,
    job: DeliveryJob,
    Scope { folder, world, .. }: Scope,
    mailbox: Mailbox,
) -> RunningProbe {
    let (folder, context, settings) = (folder.clone(), world.home.clone(), world.settings.worktree.clone());
    let tell = move |progress| mailbox.input(Input::Progress(id, progress));
    let work = async move {
        match job {
            DeliveryJob::Await(parents) => {
                after::wait_for(&folder, &parents, &tell).await?;
                tell(Progress::Working("preparing".to_owned()));
                blocking(move || {
                    let environment = folder.launch_environment(&folder.load()?.spec)?;
                    after::start_from(
                        &folder,
                        &parents,
                        &settings,
                        &process::ExecContext { environment, ..context },
                    )
                })
                .await?;
                Ok(Report::Done)
            }
            DeliveryJob::Measure => {
                blocking(move || worktree_of(&folder)?.measure()).await.map(|()| Report::Done)
            }
            DeliveryJob::Land(order) => land(folder, order, tell).await,
            DeliveryJob::Forge(call) => call_forge(&folder, &call, &context).await,
            DeliveryJob::CatchUp(foundation) => {
                let conflicts = blocking(move || worktree_of(&folder)?.catch_up(&foundation)).await?;
                Ok(Report::CaughtUp { conflicts })
            }
        }
    };
    let result = |report: Result<Report>| report.unwrap_or_else(|error| Report::Failed(format!("{error:#}")));
    work.map(move |report| (JobResult::Delivery(Box::new(result(report))), Usage::default())).boxed_local()
}

async fn land(folder: SessionDir, order: Order, tell: impl Fn(Progress)) -> Result<Report> {
    let id = folder.id.clone();
    let (store, onto) = (folder.store.clone(), order.onto.clone());
    match blocking(move || Ok(landing_target(&worktree_of(&folder)?, onto.as_deref()))).await? {
        Ok(branch) => {
            blocking(move || Queue::of(&store, branch)).await?.wait_in_line(&id, &order, tell).await
        }
        Err(error) => Ok(Report::WrongBranch(format!("{error:#}"))),
    }
}

async fn call_forge(folder: &SessionDir, call: &ForgeCall, context: &process::ExecContext) -> Result<Report> {
    let argv = [
        &process::own_path().to_string_lossy(),
        "call-forge",
        &folder.store.state.to_string_lossy(),
        &folder.id,
    ]
    .map(str::to_owned);
    let mut output = Vec::new();
    let piped = Piped::spawn(context, &argv, Some(serde_json::to_string(call)?), Capture::Stdout)?;
    let exit = piped.stream(|bytes| output.extend_from_slice(bytes)).await?;
    serde_json::from_slice(&output).with_context(|| format!("The process that talks to GitHub {exit}"))
}
