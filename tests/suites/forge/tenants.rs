//! One project cannot borrow the credentials that are another's.

use nightmend_testkit::gitea::Gitea;
use nightmend_testkit::{World, eventually};

use crate::expect::each;

#[test]
fn a_workers_git_credentials_serve_only_the_projects_that_are_named() {
    let mut world = World::python("bystander==1.0.0\n");
    let gitea = Gitea::start(&mut world);
    world.set("NIGHTMEND_PROJECT", "other");
    world.nightmend(&format!("repo add {}", gitea.url)).expect(0);
    let triage = |world: &World| {
        world.nightmend(&format!("repo triage {}", gitea.url)).expect(0);
        let _worker = world.start("worker", "home");
        let jobs = || world.nightmend("jobs --format json").expect(0).json()["jobs"].take();
        eventually("it has ended", || ["done", "failed"].contains(&&*each(&jobs(), "/state")[0]));
        jobs()[0].take()
    };
    says!(triage(&world)["error"], "`git.projects` does not name this project");
    world.set("NIGHTMEND_GIT_PROJECTS", "oth*");
    assert_eq!(triage(&world)["state"], "done");
}
