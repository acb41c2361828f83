//! Downloading an encoder, from a stand-in for the model hub on loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::sync::{Arc, Mutex};

use sha2::{Digest, Sha256};

use crate::harness::{Mill, TINY};

const ANNOTATE: &str = "annotate photos --encoder tiny/siglip --words words.txt --top 3";

#[derive(Clone, Copy, PartialEq)]
enum Flaw {
    HangsUpHalfway,
    ServesOtherBytes,
}

/// Serves the tiny encoder as `tiny/siglip`. Returns a mill that uses it, and the requests that it has had.
fn hub(mill: &Mill, flaw: Flaw) -> (Mill, Arc<Mutex<Vec<String>>>) {
    let (listener, requests) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(Mutex::new(Vec::new())));
    let (address, folder, seen) = (listener.local_addr().unwrap(), mill.path("encoder"), requests.clone());
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let lines =
                BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
            let request = lines.collect::<Vec<_>>().join("\n");
            seen.lock().unwrap().push(request.clone());
            answer(stream, &request, &folder, flaw).ok();
        }
    });
    (
        mill.with("HF_HUB_OFFLINE", "0")
            .with("HF_ENDPOINT", format!("http://{address}"))
            .with("HF_HOME", "hub"),
        requests,
    )
}

fn answer(mut stream: TcpStream, request: &str, folder: &Path, flaw: Flaw) -> std::io::Result<()> {
    let path = request.split(' ').nth(1).unwrap();
    if !path.starts_with("/tiny/siglip/resolve/") {
        return write!(stream, "HTTP/1.1 404 Not Found\r\ncontent-length: 0\r\n\r\n");
    }
    let mut bytes = std::fs::read(folder.join(path.rsplit('/').next().unwrap()))?;
    let etag = format!("{:x}", Sha256::digest(&bytes));
    bytes[0] ^= u8::from(flaw == Flaw::ServesOtherBytes);
    let from: usize = request
        .split_once("range: bytes=")
        .map_or(0, |(_, rest)| rest.split('-').next().unwrap().parse().unwrap());
    let (status, length) = (if from > 0 { "206 Partial Content" } else { "200 OK" }, bytes.len() - from);
    write!(
        stream,
        "HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {length}\r\netag: \"{etag}\"\r\nx-repo-commit: c0ffee\r\n\r\n"
    )?;
    let until = if from == 0 && flaw == Flaw::HangsUpHalfway { bytes.len() / 2 } else { bytes.len() };
    if request.starts_with("GET") { stream.write_all(&bytes[from..until]) } else { Ok(()) }
}

#[test]
fn a_broken_download_resumes_and_lands_in_the_shared_cache() {
    let (mill, requests) = hub(&Mill::new(3).with("HF_TOKEN", "hunter2"), Flaw::HangsUpHalfway);
    let run = mill.run(ANNOTATE).exits(0);
    assert_eq!(run.stdout, mill.undisturbed(&[&format!("annotate photos {TINY}")]));
    assert!(requests.lock().unwrap().iter().all(|request| request.contains("authorization: Bearer hunter2")));
    assert_eq!(mill.read("hub/hub/models--tiny--siglip/refs/main"), "c0ffee");
    assert_eq!(
        mill.read("hub/hub/models--tiny--siglip/snapshots/c0ffee/config.json"),
        mill.read("encoder/config.json")
    );

    requests.lock().unwrap().clear();
    assert_eq!(mill.undisturbed(&[ANNOTATE]), run.stdout);
    assert!(requests.lock().unwrap().is_empty());
}

#[test]
fn wrong_bytes_and_unknown_names_are_errors() {
    let (mill, _) = hub(&Mill::new(1), Flaw::ServesOtherBytes);
    mill.run(ANNOTATE).exits(1).says("does not match its checksum");
    assert!(mill.files("hub/hub/models--tiny--siglip/blobs").is_empty());
    mill.run("annotate photos --encoder no/such").exits(1).says("404").says("no/such");
}
