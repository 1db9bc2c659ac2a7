//! A cluster whose controller goes down, and forgets a job at once. It runs with and without accounting.

use super::slurm::Cluster;
use super::{GATE, ending};
use crate::rig::{assert_has, await_text};

#[test]
#[ignore = "needs Slurm: run scripts/test-remote"]
fn a_controller_that_is_down_is_outlasted_and_a_forgotten_job_is_no_success_by_itself() {
    let clusters = [Cluster::new(false), Cluster::new(true)];
    let mut forgotten = Vec::new();
    for cluster in &clusters {
        cluster.submit("stays", "", &format!("'echo began; {GATE}; exit 3'"));
        forgotten.push(cluster.submit("unseen", "--hold --array=1-2", "true"));
        forgotten.push(cluster.submit("noted", "--hold", "true"));
        cluster.rig.lose_schedulers();
    }
    let rig = &clusters[0].rig;
    for id in &forgotten {
        rig.sh(&format!("scontrol release {id}"));
    }
    for id in &forgotten {
        await_text("Invalid job id", || {
            rig.try_sh(&format!("scontrol show job {id}")).err
        });
    }

    rig.sh("controller-down");
    for cluster in &clusters {
        cluster.rig.ok("resume");
    }
    assert_has(&rig.try_sh("squeue").err, "Unable to contact");
    for cluster in &clusters {
        assert_eq!(cluster.rig.column("list", "state"), ["armed"; 3]);
    }
    rig.sh("controller-up");
    for cluster in &clusters {
        cluster.rig.write("box/go", "");
        cluster.assert_failed("stays", "with status 3");
        assert_has(&ending(&cluster.rig, "noted"), "job succeeded");
        if std::env::var("SLURM_DB").as_deref() == Ok("0") {
            cluster.assert_failed("unseen", "nobody can tell how it ended");
        } else {
            assert_has(&ending(&cluster.rig, "unseen"), "ended as COMPLETED");
        }
    }
}
