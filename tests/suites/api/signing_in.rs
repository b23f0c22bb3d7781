//! Cookies, and the checks that keep other sites from using them.

use nightmend_testkit::World;
use reqwest::Response;
use serde_json::json;

use super::Site;

fn header<'a>(response: &'a Response, name: &str) -> &'a str {
    response.headers().get(name).map_or("", |value| value.to_str().unwrap())
}

impl Site {
    async fn sign_in(&self, origin: &str, fields: &str) -> Response {
        let request = self
            .request("POST /sign-in")
            .header("content-type", "application/x-www-form-urlencoded");
        request.header("origin", origin).body(fields.to_owned()).send().await.unwrap()
    }
}

#[tokio::test]
async fn a_cookie_changes_nothing_without_its_origin_and_its_pages_token() {
    const OWN: &str = "https://nightmend.example";
    let mut world = World::new();
    world.set("NIGHTMEND_SERVER_URL", OWN);
    let site = Site::start(world).await;
    let unknown = site.request("GET /p/default/remediations?severity=high").send().await.unwrap();
    assert_eq!(
        header(&unknown, "location"),
        "/sign-in?next=%2Fp%2Fdefault%2Fremediations%3Fseverity%3Dhigh"
    );
    let fields = format!("token={}&next=//elsewhere.example/p/", site.token);
    assert_eq!(site.sign_in("https://elsewhere.example", &fields).await.status(), 403);
    assert_eq!(site.sign_in(OWN, "token=nm_unknown").await.status(), 401);
    let signed = site.sign_in(OWN, &fields).await;
    assert_eq!(header(&signed, "location"), "/");
    says!(
        header(&signed, "set-cookie"),
        "__Host-nightmend=",
        "; HttpOnly",
        "; SameSite=Lax",
        "; Secure"
    );
    let cookie = header(&signed, "set-cookie").split(';').next().unwrap();
    assert!(
        !nightmend_testkit::postgres::dump(&site.database)
            .contains(cookie.split('=').nth(1).unwrap())
    );

    let visit = async |path: &str| {
        site.request(&format!("GET {path}")).header("cookie", cookie).send().await.unwrap()
    };
    let page = visit("/p/default").await;
    says!(
        header(&page, "content-security-policy"),
        "default-src 'none'",
        "script-src 'self';",
        "frame-ancestors 'none'"
    );
    let page = page.text().await.unwrap();
    let csrf =
        page.split(r#"name="csrf-token" content=""#).nth(1).unwrap().split('"').next().unwrap();
    for (origin, csrf, status) in [
        (OWN, "", 403),
        (OWN, "other", 403),
        ("https://elsewhere.example", csrf, 403),
        ("null", csrf, 403),
        (OWN, csrf, 200),
    ] {
        let request = site
            .request("PATCH ~/policy")
            .header("cookie", cookie)
            .header("origin", origin)
            .header("x-csrf-token", csrf);
        assert_eq!(
            request
                .header("content-type", "application/json")
                .body("{}")
                .send()
                .await
                .unwrap()
                .status(),
            status,
            "{origin}"
        );
    }
    assert_eq!(site.open("triage", json!({"Cookie": cookie})).receive()["code"], 1008);
    for (path, status) in [
        ("/p/none", 404),
        ("/p/default/jobs/none", 404),
        ("/p/default/remediations?severity=dire", 400),
        ("/p/default/audit?cursor=x", 400),
    ] {
        let page = visit(path).await;
        assert_eq!(
            (page.status().as_u16(), header(&page, "content-type")),
            (status, "text/html; charset=utf-8"),
            "{path}"
        );
    }

    let viewer = site.world.token("v --role viewer --project default");
    for (path, status) in [("settings", 200), ("tokens", 403), ("audit", 403)] {
        assert_eq!(
            site.request(&format!("GET /p/default/{path}"))
                .bearer_auth(&viewer)
                .send()
                .await
                .unwrap()
                .status(),
            status
        );
    }
    let tokens = site.get("/api/v1/tokens").await;
    let own =
        tokens["items"].as_array().unwrap().iter().find(|token| token["name"] == "lead").unwrap();
    site.call(&format!("DELETE /api/v1/tokens/{}", crate::expect::id(own)), json!(null)).await;
    assert_eq!(visit("/p/default").await.status(), 303, "revoking a token signs its holder out");
}

#[test]
fn settings_that_cannot_work_stop_the_server_at_once() {
    for (variable, value, cause) in [
        ("NIGHTMEND_SERVER_URL", "nightmend.example/pages", "`server.url`"),
        ("NIGHTMEND_OIDC_ISSUER", "http://id.example", "https://"),
        ("NIGHTMEND_OIDC_ISSUER", "https://id.example", "`oidc.groups`"),
    ] {
        let mut world = World::new();
        world.set(variable, value);
        says!(world.nightmend("api --listen 127.0.0.1:0").expect(2).error(), cause);
    }
}
