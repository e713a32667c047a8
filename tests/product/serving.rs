//! The real server, over loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, ChildStderr, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::{Shell, assert_says};

struct Server {
    child: Child,
    port: u16,
    /// Kept open, so that the server can go on writing notes.
    _notes: BufReader<ChildStderr>,
}

impl Server {
    fn start(shell: &Shell, flags: &str) -> Server {
        let mut child = shell.command(&format!("serve run --port 0 {flags}")).stderr(Stdio::piped()).spawn().unwrap();
        let (mut notes, mut line) = (BufReader::new(child.stderr.take().unwrap()), String::new());
        notes.read_line(&mut line).unwrap();
        assert_says(&line, &["listening on http://127.0.0.1:"]);
        Server { child, port: line.trim().rsplit(':').next().unwrap().parse().unwrap(), _notes: notes }
    }

    /// The status and the body of the answer to a request such as `GET /health`.
    fn send(&self, request: &str, headers: &str, body: &str) -> (u16, String) {
        let mut stream = TcpStream::connect(("127.0.0.1", self.port)).unwrap();
        let head =
            format!("{request} HTTP/1.1\r\n{headers}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", body.len());
        stream.write_all((head + body).as_bytes()).unwrap();
        let mut answer = String::new();
        stream.read_to_string(&mut answer).unwrap();
        (answer[9..12].parse().unwrap(), answer.split_once("\r\n\r\n").unwrap().1.into())
    }

    fn json(&self, request: &str, body: &str) -> (u16, Value) {
        let (status, text) = self.send(request, "Host: localhost", body);
        (status, serde_json::from_str(&text).unwrap())
    }

    #[track_caller]
    fn get(&self, path: &str) -> Value {
        let (status, answer) = self.json(&format!("GET {path}"), "");
        assert_eq!(status, 200, "{answer}");
        answer
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

fn bookshop() -> Shell {
    let shell = Shell::new();
    shell.run("train example --model paths --out run");
    shell
}

/// Waits for something that the server does by itself. The limit only keeps a broken server from hanging the test.
#[track_caller]
fn eventually(condition: impl Fn() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(60));
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[test]
fn the_server_answers_what_the_commands_do() {
    let shell = bookshop();
    let server = Server::start(&shell, "");
    let printed = |line: &str| shell.json(line).remove(0);
    assert_eq!(
        server.get("/recommend?user=ada&k=5")["items"],
        printed("recommend run --user ada -k 5 --format json")["items"]
    );
    assert_eq!(server.get("/similar?item=B001"), printed("similar run --item B001 --format json"));
    assert_eq!(server.get("/explain?user=ada&item=B001"), printed("explain run --user ada --item B001 --json"));

    let flags = "--user ada --history B001,gone -k 4 --deny B002 --where genre=Travel --diversity 0.3";
    let expected = printed(&format!("recommend run {flags} --format json"));
    for conditions in [json!("genre=Travel"), json!(["genre=Travel"]), json!({"genre": "Travel"})] {
        let body = json!({"user": "ada", "history": ["B001", "gone"], "k": 4, "deny": ["B002"], "where": conditions, "diversity": 0.3});
        let answer = json!({"source": "personal", "items": expected["items"], "skipped": ["gone"]});
        assert_eq!(server.json("POST /recommend", &body.to_string()), (200, answer));
    }
    let stranger = server.get("/recommend?user=nobody");
    assert_eq!((&stranger["source"], stranger["items"].as_array().unwrap().len()), (&"popular".into(), 10));
    assert_eq!(server.get("/search?q=ada")["users"][0], "ada");

    for path in server.get("/openapi.json")["paths"].as_object().unwrap().keys() {
        let needed = [("/similar", "?item=B001"), ("/explain", "?user=nobody&history=B002&item=B001")];
        let query = needed.iter().find(|(route, _)| route == path).map_or("", |(_, query)| query);
        assert_eq!(server.send(&format!("GET {path}{query}"), "Host: localhost", "").0, 200, "{path}");
    }
    let metrics = server.send("GET /metrics", "Host: localhost", "").1;
    assert_says(metrics, &[r#"recgraph_lists_total{source="popular"} 2"#, r#"route="/recommend",status="200"} 6"#]);
}

#[test]
fn a_bad_request_gets_json_and_the_right_status() {
    let shell = bookshop();
    let server = Server::start(&shell, "");
    let long_history = json!({ "history": vec!["B001"; 1001] }).to_string();
    for (request, body, status, says) in [
        ("GET /recommend?user=ada&k=0", "", 400, "at least 1"),
        ("GET /recommend?user=ada&k=1001", "", 400, "at most 1000"),
        ("GET /recommend?k=many", "", 400, "whole number"),
        ("GET /recommend?usr=ada", "", 400, "unknown parameter `usr`"),
        ("GET /recommend?where=size=9", "", 400, "size"),
        ("GET /similar?item=B001&user=ada", "", 400, "unknown parameter `user`"),
        ("POST /recommend?user=ada", "{}", 400, "no query string"),
        ("POST /recommend", r#"{"where": {"genre": null}}"#, 400, "must be text"),
        ("GET /similar", "", 400, "`item`"),
        ("GET /similar?item=none", "", 404, "unknown item"),
        ("GET /explain?user=nobody&item=B001", "", 404, "unknown user"),
        ("GET /nothing", "", 404, "no such route"),
        ("DELETE /recommend", "", 405, "method"),
        ("POST /recommend", "{", 400, "EOF"),
        ("POST /recommend", r#"{"user": 1.5}"#, 400, "an id must be"),
        ("POST /recommend", r#"{"diversity": 2}"#, 400, "from 0 to 1"),
        ("POST /recommend", &long_history, 400, "at most 1000"),
        ("POST /recommend", &" ".repeat((1 << 20) + 1), 413, "limit"),
    ] {
        let (found, answer) = server.json(request, body);
        assert_eq!(found, status, "{request}: {answer}");
        assert_says(answer["error"].as_str().unwrap(), &[says]);
    }
}

#[test]
fn lists_are_only_for_those_who_may_see_them() {
    let shell = bookshop();
    shell.refuses("serve run --host 0.0.0.0", &["needs a token", "--no-token"]);
    let status = |server: &Server, path: &str, headers| server.send(&format!("GET {path}"), headers, "").0;
    let local = Server::start(&shell, "");
    assert_eq!(["Host: shop.example", "Host: 127.0.0.1:80"].map(|host| status(&local, "/recommend", host)), [403, 200]);

    let guarded = Server::start(&shell, "--token s3cret");
    for path in ["/recommend?user=ada", "/search", "/metrics"] {
        let tries = ["Host: a", "Host: a\r\nAuthorization: Bearer s3cre", "Host: a\r\nAuthorization: Bearer s3cret"];
        assert_eq!(tries.map(|headers| status(&guarded, path, headers)), [401, 401, 200]);
    }
    assert_eq!(["/health", "/"].map(|path| status(&guarded, path, "Host: a")), [200, 200]);
}

#[test]
fn under_load_it_switches_to_a_new_run_and_keeps_the_old_over_a_damaged_one() {
    let shell = bookshop();
    let server = Server::start(&shell, "");
    let listed = || shell.json("recommend run --user ada --format json").remove(0)["items"].take();
    let served = || server.get("/recommend?user=ada")["items"].take();
    let (old, is_done) = (listed(), AtomicBool::new(false));
    let (new, seen) = std::thread::scope(|threads| {
        let client =
            || (0..5000).take_while(|_| !is_done.load(Ordering::Relaxed)).map(|_| served()).collect::<Vec<_>>();
        let clients = [(); 3].map(|()| threads.spawn(client));
        shell.write("more.csv", &format!("user,item\nada,{}\n", old[0]["item"].as_str().unwrap()));
        shell.run("update run more.csv");
        let new = listed();
        eventually(|| served() == new);
        is_done.store(true, Ordering::Relaxed);
        (new, clients.map(|client| client.join().unwrap()).concat())
    });
    assert!(new != old && seen.contains(&old) && seen.iter().all(|list| *list == old || *list == new));

    shell.run("train example --model paths --seed 1 --out other");
    std::fs::copy(shell.path("other/run.json"), shell.path("run/run.json")).unwrap();
    eventually(|| server.get("/health")["behind"] == true);
    assert_eq!(served(), new);
    shell.copy_folder(&shell.path("other"), "run");
    eventually(|| server.get("/health")["behind"] == false);
    assert_eq!(served(), listed());
}

#[test]
#[cfg(unix)]
fn sigterm_lets_a_request_under_way_finish() {
    let shell = bookshop();
    let mut server = Server::start(&shell, "");
    let mut stream = TcpStream::connect(("127.0.0.1", server.port)).unwrap();
    stream
        .write_all(b"POST /recommend HTTP/1.1\r\nHost: localhost\r\nContent-Length: 2\r\nExpect: 100-continue\r\n\r\n")
        .unwrap();
    // The server has begun the request once it asks for the body.
    stream.read_exact(&mut [0; "HTTP/1.1 100 Continue\r\n\r\n".len()]).unwrap();
    assert!(std::process::Command::new("kill").arg(server.child.id().to_string()).status().unwrap().success());
    eventually(|| TcpStream::connect(("127.0.0.1", server.port)).is_err());
    stream.write_all(b"{}").unwrap();
    let mut answer = String::new();
    stream.read_to_string(&mut answer).unwrap();
    assert_says(answer, &["200 OK", "popular"]);
    assert!(server.child.wait().unwrap().success());
}
