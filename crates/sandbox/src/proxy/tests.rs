use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, UnixStream};

use super::*;
use crate::Upstream;

/// A server on loopback that answers with the request's own head. Returns its address.
async fn echo() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    tokio::spawn(async move {
        while let Ok((mut client, _)) = listener.accept().await {
            let head = head_of(&mut client).await;
            let answer = format!(
                "HTTP/1.1 200 OK\r\nSet-Cookie: a=b\r\nContent-Length: {}\r\n\r\n{head}",
                head.len()
            );
            client.write_all(answer.as_bytes()).await.unwrap();
        }
    });
    address
}

async fn head_of(stream: &mut (impl AsyncRead + Unpin)) -> String {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        head.push(stream.read_u8().await.unwrap().into());
    }
    head
}

/// All that a proxy which admits `address` answers, in lower case, and what it noted.
async fn ask(address: &str, is_private: bool, tunnelled: bool, head: &str) -> (String, Traffic) {
    let folder = tempfile::tempdir().unwrap();
    let private = Upstream::named_in(&format!("http://u:p@{address}/").parse().unwrap());
    let gateway = is_private.then(|| Arc::new(Gateway::new(Vec::from_iter(private), &[]).unwrap()));
    let egress = Egress { gateway, ..Egress::default() };
    let proxy = Proxy::start(folder.path(), &egress, &[address.to_owned()]).unwrap();
    let mut client = UnixStream::connect(folder.path().join(SOCKET)).await.unwrap();
    if tunnelled {
        client.write_all(format!("CONNECT {address} HTTP/1.1\r\n\r\n").as_bytes()).await.unwrap();
        assert!(head_of(&mut client).await.starts_with("HTTP/1.1 200 "));
    }
    // The gateway would keep the connection for a further download.
    let last = if is_private { "\r\nConnection: close" } else { "" };
    client.write_all(format!("{head}{last}\r\n\r\n").as_bytes()).await.unwrap();
    let mut answer = Vec::new();
    // A refusal that leaves some of the request unread ends in a reset.
    let _ = client.read_to_end(&mut answer).await;
    (String::from_utf8_lossy(&answer).to_lowercase(), proxy.finish())
}

#[tokio::test]
async fn only_one_download_from_an_admitted_host_is_passed_on() {
    let (own, other) = (echo().await, echo().await);
    let get = |address| format!("GET http://{address}/a?b HTTP/1.1\r\nHost: {other}");
    let (answer, _) = ask(&own, false, false, &format!("{0}\r\n\r\n{0}", get(&own))).await;
    assert!(answer.contains(&format!("get /a?b http/1.1\r\nhost: {own}")), "{answer}");
    assert_eq!(answer.matches("200 ok").count(), 1);
    assert!(ask(&own, false, true, "GET /a HTTP/1.1").await.0.contains("get /a "));

    for head in [get(&other), format!("CONNECT {other} HTTP/1.1")] {
        let (answer, traffic) = ask(&own, false, false, &head).await;
        assert!(answer.starts_with("http/1.1 403 refused by the nightmend sandbox"), "{answer}");
        assert_eq!(Vec::from_iter(&traffic.refused), [&other]);
    }
    for head in [get(&own).replace("GET", "PUT"), "GET /a HTTP/1.1".into(), "words".into()] {
        assert!(ask(&own, false, false, &head).await.0.starts_with("http/1.1 400"), "{head}");
    }
    let long = format!("{}\r\nA: {}", get(&own), "a".repeat(2 * MAX_HEAD_LEN));
    assert!(ask(&own, false, false, &long).await.0.starts_with("http/1.1 431"));
}

#[tokio::test]
async fn the_gateway_adds_the_credential_and_passes_few_headers() {
    let (own, other) = (echo().await, echo().await);
    for (tunnelled, target) in [(false, &*format!("http://{own}/a")), (true, "/a")] {
        let head = format!("GET {target} HTTP/1.1\r\nCookie: c=d\r\nRange: bytes=0-");
        let (answer, _) = ask(&own, true, tunnelled, &head).await;
        assert!(answer.contains("authorization: basic") && answer.contains("range:"), "{answer}");
        assert!(!answer.contains("cookie"), "{answer}");
    }
    let (answer, _) = ask(&own, true, true, "HEAD /a HTTP/1.1").await;
    assert!(answer.contains("content-length: ") && !answer.contains("length: 0"), "{answer}");
    for line in ["PUT /a".into(), format!("GET http://{other}/a"), format!("GET //{other}/a")] {
        let (answer, _) = ask(&own, true, true, &format!("{line} HTTP/1.1")).await;
        assert!(answer.starts_with("http/1.1 405 only downloads"), "{line}: {answer}");
    }
}
