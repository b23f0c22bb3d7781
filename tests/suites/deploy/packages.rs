//! The tarball, the CI snippet, and the manual's generated pages.

use nightmend_config::Settings;
use nightmend_testkit::{Ran, World, binary, scratch};

use super::{source, text_of};

#[test]
fn the_tarball_unpacks_into_a_prefix() {
    let world = World::new();
    world.shell(&format!(
        "tarball=$(DIST=$PWD {} {}); sha256sum -c *.sha256; mkdir prefix; tar -xzf $tarball -C prefix --strip-components 1",
        source("scripts/package").display(),
        binary().display()
    ));
    says!(world.shell("prefix/bin/nightmend --version"), env!("CARGO_PKG_VERSION"));
    let page = world.shell("MANWIDTH=200 man --warnings -M prefix/share/man nightmend 2>warnings");
    says!(page, "nightmend campaign create", "--fail-on", "Exit codes");
    assert_eq!(world.read("warnings"), "");
    let complete = ". prefix/share/bash-completion/completions/nightmend; COMP_WORDS=(nightmend campaign cre); COMP_CWORD=2; \
                    _nightmend nightmend cre campaign; echo $COMPREPLY";
    assert_eq!(world.shell(&format!("bash -c '{complete}'")), "create\n");
    world.shell("cd prefix/share; test -s zsh/site-functions/_nightmend -a -s fish/vendor_completions.d/nightmend.fish");
}

#[test]
fn the_ci_snippet_writes_sarif_though_it_fails_the_job() {
    let (world, workflow) = (World::python("plain==1.0.0\n"), text_of("examples/ci/github.yml"));
    let scan = workflow.lines().find_map(|line| line.split_once("run: nightmend ")).unwrap().1;
    let mut step = world.command("bash");
    step.args(["-c", &format!("{}/nightmend {scan}", scratch().display())])
        .env("RUNNER_TEMP", world.path(""));
    Ran::of(&mut step).expect(1);
    says!(world.read("../nightmend.sarif"), "2.1.0", "requirements.txt");
}

#[test]
fn the_generated_pages_are_current() {
    let world = World::new();
    for (page, file) in [
        ("commands", "command-reference"),
        ("settings", "settings-reference"),
        ("metrics", "metrics"),
    ] {
        let fresh = world.nightmend(&format!("reference {page}")).expect(0).stdout;
        assert!(
            fresh == text_of(&format!("docs/{file}.md")),
            "run `nightmend reference {page} >docs/{file}.md`"
        );
    }
    Settings::describe()
        .iter()
        .for_each(|key| assert!(!key.help.is_empty(), "{} needs a comment", key.name));
}

#[test]
fn the_manuals_links_lead_somewhere() {
    let pages = source("docs").read_dir().unwrap().map(|file| file.unwrap().path());
    for page in pages.chain([source("README.md")]).filter(|page| page.extension().unwrap() == "md")
    {
        let text = std::fs::read_to_string(&page).unwrap();
        for link in text
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split(')').next())
            .filter(|link| !link.contains("://"))
        {
            let (path, anchor) = link.split_once('#').unwrap_or((link, ""));
            let linked = if path.is_empty() { page.clone() } else { page.with_file_name(path) };
            let slug = |line: &str| {
                line.trim_start_matches(['#', ' '])
                    .to_lowercase()
                    .replace(' ', "-")
                    .replace(['\'', '.', ',', '`'], "")
            };
            let has_anchor = || {
                std::fs::read_to_string(&linked)
                    .unwrap()
                    .lines()
                    .any(|line| line.starts_with('#') && slug(line) == anchor)
            };
            assert!(
                linked.exists() && (anchor.is_empty() || has_anchor()),
                "{}: {link}",
                page.display()
            );
        }
    }
}
