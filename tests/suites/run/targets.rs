//! Folders, checkouts and URLs.

use nightmend_testkit::{World, git_host};

use crate::expect::{each, id, verdict_is};

#[test]
fn a_checkout_is_read_as_it_is_on_disk_less_what_git_ignores() {
    let world = World::python("plain==1.0.4\n");
    world.write(".gitignore", "ignored/\nforced/\n");
    for folder in ["ignored", "forced", "env/lib", "node_modules/a"] {
        world.write(&format!("{folder}/requirements.txt"), "plain==1.0.0\n");
    }
    world.write("env/pyvenv.cfg", "");
    world.shell("git init -q; git add -f forced requirements.txt; git commit -qm base");
    world.write("requirements.txt", "left==1.0.0\n");
    world.write("untracked/requirements.txt", "right==1.0.0\n");
    assert_eq!(
        each(&world.report("scan . --packages", 0)["packages"], "/name"),
        ["plain", "left", "right"]
    );
}

#[test]
fn links_submodules_and_lfs_files_are_named_and_not_followed() {
    let world = World::python("bystander==1.0.0\n");
    world.write("../outside/requirements.txt", "plain==1.0.0\n");
    world.write(".gitattributes", "*.bin filter=lfs\n");
    world.write("model.bin", "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n");
    world.shell(
        "ln -s ../outside folder; ln -s loop loop; ln -s ../outside/requirements.txt requirements-out.txt
         ln -s requirements.txt requirements-in.txt; cp -r ../outside sub; (cd sub; git init -q; git add .; git commit -qm sub)
         git init -q; git add . 2>/dev/null; git commit -qm base",
    );
    for command in [
        "scan .".to_owned(),
        "run .".to_owned(),
        format!("scan file://{}", world.project.display()),
    ] {
        let report = world.report(&command, 3);
        assert_eq!(
            each(&report["problems"], "/path"),
            ["requirements-out.txt", "sub", "model.bin"],
            "{command}"
        );
        says!(report["problems"], "never followed", "Git LFS", "submodule");
        assert_eq!(each(&report["findings"], "/rule"), [""; 0]);
    }
}

fn committed() -> World {
    let mut world = World::python("plain==1.0.0\n");
    world.shell("git init -q; git add .; git commit -qm one; git commit -qm two --allow-empty");
    // These tests move HOME, which version managers' shims depend on.
    let python = world.shell("python3 -c 'import sys; print(sys.executable)'");
    world.set("NIGHTMEND_TOOLCHAINS_PYTHON", python.trim());
    world
}

#[test]
fn an_https_url_is_mended_with_the_users_credentials() {
    let mut world = committed();
    let host = git_host::https(&mut world);
    let (url, server) = (&host.url, host.server.as_ref().unwrap());
    let candidate = world.report(&format!("run {url}"), 0)["candidates"][0].take();
    verdict_is(&candidate, "verified");
    let transfers =
        || server.take_log().iter().filter(|(path, _)| path.ends_with("git-upload-pack")).count();
    assert!(transfers() > 0);
    world.report(&format!("scan {url}"), 0);
    assert_eq!(transfers(), 0, "an unchanged head is not fetched");
    let approved = world.nightmend(&format!("approve {}", id(&candidate))).expect(0).stdout;
    assert_eq!(world.read("requirements.txt"), "plain==1.0.0\n");
    world.shell(&format!("{}; git commit -qam three", approved.lines().last().unwrap()));
    assert_eq!(each(&world.report(&format!("run {url}"), 0)["findings"], "/rule"), [""; 0]);
    world.shell("git init -q ../empty");
    says!(
        world.nightmend(&format!("scan {}", url.replace("project", "empty"))).expect(3).error(),
        "has no files"
    );
    says!(
        world.nightmend(&format!("scan {}", url.replace("project", "absent"))).expect(3).error(),
        "404",
        "git ls-remote"
    );
    world.write("../user/.gitconfig", "");
    says!(world.nightmend(&format!("scan {url}")).expect(3).error(), "refused access");
}

#[test]
fn an_ssh_url_needs_the_users_key_and_a_known_host() {
    let mut world = committed();
    let host = git_host::ssh(&mut world);
    let scan = format!("scan {} --no-cache", host.url);
    assert_eq!(each(&world.report(&scan, 0)["findings"], "/rule"), ["TEST-1"]);
    world.shell(": > ../user/.ssh/known_hosts");
    says!(world.nightmend(&scan).expect(3).error(), "hostkey");
}
