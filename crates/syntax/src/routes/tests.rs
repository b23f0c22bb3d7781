use super::*;

const APPLICATION: &str = r#"
router = APIRouter(prefix="/users", dependencies=[Depends(auth)])
Db = Annotated[Session, Depends(connect)]

@router.get("/{id}", response_model=User, status_code=200)
async def one(id: int, db: Db, *, page: Page = Depends()): ...

@mock.patch("a.b")
@router.api_route(path="/me", methods=["get", "POST"])
def me(): ...

router.add_api_route("/all", me, methods=["PUT"])
app.include_router(router, prefix="/v1")
"#;

#[test]
fn routes_and_inclusions_are_read() {
    let Routes { routes, inclusions } = fastapi_routes(APPLICATION);
    let [one, me, all] = &routes[..] else { panic!("{routes:?}") };
    assert_eq!(
        (&*one.path, &*one.handler, one.line, one.is_async),
        ("/users/{id}", "one", 5, true)
    );
    assert_eq!(one.response_model.as_deref(), Some("User"));
    assert_eq!(one.status_code.as_deref(), Some("200"));
    assert_eq!(one.parameters, ["id: int", "db: Db", "page: Page = Depends()"]);
    assert_eq!(one.dependencies, ["auth", "connect", "Page"]);
    assert_eq!(me.methods, ["GET", "POST"]);
    assert_eq!(me.shadowed_by.as_deref(), Some("/users/{id}"));
    assert_eq!((&*all.handler, &all.shadowed_by), ("me", &None));
    let (owner, router, prefix) = ("app".into(), "router".into(), Some("/v1".into()));
    assert_eq!(inclusions, [Inclusion { owner, router, prefix, line: 13 }]);
}

#[test]
fn only_an_earlier_route_that_matches_shadows() {
    for (first, second, expected) in [
        ("/me", "/{id}", false),
        ("/{id:int}", "/me", false),
        ("/{id}", "/a/b", false),
        ("/{id}", "/", false),
        ("/{id}", "/{name}", true),
        ("/{rest:path}", "/a/b", true),
        ("/{name}.json", "/a.json", true),
    ] {
        let source =
            format!("@app.get('{first}')\ndef a(): ...\n@app.get('{second}')\ndef b(): ...");
        let shadow = &fastapi_routes(&source).routes[1].shadowed_by;
        assert_eq!(shadow.is_some(), expected, "{first} {second}");
    }
}
