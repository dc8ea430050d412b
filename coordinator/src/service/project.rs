//! Finds the runs of one project.

use crate::project::Project;
use crate::store::{Result, Store};
use crate::targets::Targets;
use redfarm_proto::ProjectRun;
use tonic::Status;

/// The run, if its config is in `folder` or it was started there.
pub(super) async fn own_run(store: &Store, id: &str, folder: String) -> Result<Option<ProjectRun>, Status> {
    let reading = store.read(id, move |record| {
        let run = record.run()?;
        let project = Project::of(&run);
        if project.folder != folder && project.started_in != folder {
            return Ok(None);
        }
        let targets = Targets::new(&record.plan()?, &run.config_path).identities;
        Ok(Some(ProjectRun {
            id: run.id,
            config_path: run.config_path,
            config_is_here: project.folder == folder,
            targets,
            tags: run.tags,
        }))
    });
    match reading.await {
        // It was deleted meanwhile.
        Err(crate::store::StoreError::NoSuchRun(_)) => Ok(None),
        read => read.map_err(|error| {
            Status::failed_precondition(format!(
                "run {id}: {error}. It may be this project's latest; name a run, or delete that one"
            ))
        }),
    }
}
