use std::sync::Arc;

use nightmend_config::{DockerSettings, SandboxSettings};
use nightmend_sandbox::{Bubblewrap, Cap, Command, Docker, Egress, Exit, Output, Sandbox};
use nightmend_testkit::{Server, binary, eventually, required, scratch};

/// Runs each case, an `async fn(Kind)`, in every kind of sandbox.
macro_rules! in_every_sandbox {
    ($($case:ident),+ $(,)?) => {$(
        mod $case {
            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn bubblewrap() {
                super::$case(super::Kind::Bubblewrap).await;
            }

            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn bubblewrap_without_cgroups() {
                super::$case(super::Kind::BubblewrapWithoutCgroups).await;
            }

            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn docker() {
                super::$case(super::Kind::Docker).await;
            }
        }
    )+};
}

in_every_sandbox!(
    it_has_no_privileges,
    it_says_which_cap_stopped_it,
    only_admitted_hosts_are_reached,
    nothing_outlives_its_command
);

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Bubblewrap,
    BubblewrapWithoutCgroups,
    Docker,
}

impl Kind {
    async fn start(self, settings: SandboxSettings) -> Arc<dyn Sandbox> {
        if self == Self::Docker {
            let engine = DockerSettings {
                host: Some(required("NIGHTMEND_TEST_DOCKER")),
                ..Default::default()
            };
            return Arc::new(
                Docker::probe(&settings, &engine, &binary(), &scratch().join("workspaces"))
                    .await
                    .unwrap(),
            );
        }
        let settings = SandboxSettings { cgroups: self == Self::Bubblewrap, ..settings };
        Arc::new(
            Bubblewrap::probe(&settings, &binary(), &scratch().join("workspaces")).await.unwrap(),
        )
    }

    async fn run(self, settings: SandboxSettings, command: Command) -> Output {
        let sandbox = self.start(settings).await;
        sandbox.run(&sandbox.workspace().unwrap(), &command).await.unwrap()
    }
}

async fn it_has_no_privileges(kind: Kind) {
    let script = r#"[ $(id -u) != 0 ] && echo "user $(id -un)"; grep -E 'CapEff|NoNewPrivs' /proc/self/status; echo "cpus $(nproc)"
        for place in / /usr /etc /dev /run /var; do touch $place/x 2>/dev/null && echo "wrote $place"; done
        touch ~/x /tmp/x && echo "has scratch"; cat /proc/*/environ 2>/dev/null | grep -a NIGHTMEND_TEST
        unshare --user true 2>/dev/null && echo "wrote a namespace"; exit 7"#;
    let output = kind
        .run(
            SandboxSettings { cpus: 1, ..SandboxSettings::default() },
            Command::default().shell(script),
        )
        .await;
    says!(
        output.text,
        "user sandbox",
        "CapEff:\t0000000000000000",
        "NoNewPrivs:\t1",
        "has scratch",
        "cpus 1"
    );
    assert!(
        !output.text.contains("wrote") && !output.text.contains("NIGHTMEND_TEST"),
        "{}",
        output.text
    );
    assert_eq!(output.exit, Exit::Code(7));
}

async fn it_says_which_cap_stopped_it(kind: Kind) {
    let roomy = SandboxSettings { command_seconds: 120, ..SandboxSettings::default() };
    for (cap, settings, script) in [
        (
            Cap::Memory,
            SandboxSettings { memory_mb: 64, ..roomy.clone() },
            "{ head -c 400M /dev/zero; sleep 120; } | tail",
        ),
        (
            Cap::Processes,
            SandboxSettings { processes: 24, ..roomy.clone() },
            "(for i in $(seq 60); do sleep 120 & done); while :; do :; done",
        ),
        (
            Cap::Disk,
            SandboxSettings { disk_mb: 20, ..roomy.clone() },
            "for i in 1 2 3 4; do head -c 15M /dev/urandom > $i; done; sleep 120",
        ),
        (Cap::Output, SandboxSettings { output_mb: 1, ..roomy.clone() }, "yes"),
        (Cap::Time, SandboxSettings { command_seconds: 3, ..roomy.clone() }, "sleep 120"),
    ] {
        let output = kind.run(settings, Command::default().shell(script)).await;
        assert_eq!(output.exit.breached(), Some(cap), "{}", output.exit);
    }
    let impatient = Command { most_seconds: Some(1), ..Command::default().shell("sleep 60") };
    assert_eq!(kind.run(roomy, impatient).await.exit.breached(), Some(Cap::Time));
}

async fn only_admitted_hosts_are_reached(kind: Kind) {
    let (admitted, other) = (Server::plain(), Server::plain());
    admitted.put("/page", "the page");
    let (a, b) = (&admitted.url, &other.url);
    let script = format!(
        "curl -s {a}/page; curl -s --proxytunnel {a}/page; curl -s {b}/x; curl -s --proxytunnel {b}/x; curl -s --noproxy '*' {a}/direct"
    );
    let offline = Command::default().shell(&script);
    let egress =
        Egress { hosts: [format!("127.0.0.1:{}", admitted.port)].into(), ..Egress::default() };
    let output = kind.run(SandboxSettings::default(), offline.clone().online(&egress)).await;
    assert_eq!(output.text, "the pagethe page");
    assert_eq!(Vec::from_iter(output.refused), [format!("127.0.0.1:{}", other.port)]);
    assert_eq!(kind.run(SandboxSettings::default(), offline).await.text, "");
    assert_eq!((admitted.take_log().len(), other.take_log().len()), (2, 0));
}

async fn nothing_outlives_its_command(kind: Kind) {
    let sandbox = kind.start(SandboxSettings::default()).await;
    let marker = format!("600.{}{}", std::process::id(), kind as u8);
    let is_running = || {
        let commands = std::fs::read_dir("/proc")
            .unwrap()
            .flatten()
            .filter_map(|entry| std::fs::read(entry.path().join("cmdline")).ok());
        commands.into_iter().any(|line| line == format!("sleep\0{marker}\0").as_bytes())
    };
    let (workspace, command) = (
        sandbox.workspace().unwrap(),
        Command::default().shell(&format!("setsid sleep {marker} & sleep 600")),
    );
    let run = tokio::spawn(async move { sandbox.run(&workspace, &command).await.map(drop) });
    eventually("the command has started", is_running);
    run.abort();
    eventually("its processes are gone", || !is_running());
}
