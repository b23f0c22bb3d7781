use nightmend_testkit::Ran;
use serde_json::{Value, json};

use super::{deployed_world, run_as_deployed, source};
use crate::expect::each;

#[tokio::test]
async fn compose_keeps_secrets_apart_and_its_roles_start() {
    let world = deployed_world().await;
    let root = source("").display().to_string();
    world.shell(&format!(
        "cd {root}; cp -R compose compose.yaml Dockerfile helm images scripts {}",
        world.project.display()
    ));
    let config = || Ran::of(world.command("docker-compose").args(["config", "--format", "json"]));
    says!(config().expect(1).stderr, "run scripts/prepare-compose");
    assert_eq!(
        world.shell("scripts/prepare-compose >&2; stat -c %a .env worker.env"),
        "600\n600\n"
    );
    let passwords = world.read(".env");
    says!(
        world.shell("echo GIT_TOKEN=for-workers >worker.env; scripts/prepare-compose"),
        "Kept .env"
    );
    assert_eq!(world.read(".env"), passwords);

    let services = config().expect(0).json()["services"].take();
    let having = |text: &str| {
        let all = services.as_object().unwrap().iter();
        Vec::from_iter(
            all.filter(|(_, service)| service.to_string().contains(text))
                .map(|(name, _)| name.clone()),
        )
    };
    assert_eq!([having("for-workers"), having("docker.sock")], [["worker"], ["worker"]]);
    assert_eq!(having("healthcheck").len(), 8);
    for name in having("published") {
        assert_eq!(each(&services[name]["ports"], "/host_ip"), ["127.0.0.1"]);
    }
    for mount in
        services.as_object().unwrap().values().flat_map(|one| one["volumes"].as_array()).flatten()
    {
        if mount["read_only"] == true {
            world.shell(&format!("test -e {}", mount["source"]));
        }
    }
    world.shell(
        "cp helm/nightmend/alerts.yaml compose; promtool check config compose/prometheus.yaml",
    );
    world.shell("mv .env first; scripts/prepare-compose; test -z \"$(grep PASSWORD first | grep -Ff - .env)\"");

    for role in ["api", "scheduler", "worker"] {
        let mut variables: Value = services[role]["environment"].clone();
        assert_eq!(variables["NIGHTMEND_CONFIG"], services[role]["configs"][0]["target"]);
        assert_eq!(services[role]["healthcheck"]["test"], json!(["CMD", "nightmend", "ready"]));
        variables["NIGHTMEND_CONFIG"] = json!("fleet.toml");
        run_as_deployed(
            &world,
            &each(&services[role]["command"], ""),
            serde_json::from_value(variables).unwrap(),
        );
    }
}
