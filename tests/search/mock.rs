//! A stand-in on loopback for Openverse, SearXNG, and the hosts of the images that they find.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use reqwest::Url;
use serde_json::json;

use crate::harness::photos;

/// The photos that it knows. A word finds those of its colour.
const PHOTOS: std::ops::Range<usize> = 1000..1075;
pub const SECRET: &str = "s3cret&value";

#[derive(Clone)]
pub struct Request {
    pub url: Url,
    /// The headers in lower case, and the body.
    pub rest: String,
}

impl Request {
    pub fn parameter(&self, name: &str) -> String {
        self.url
            .query_pairs()
            .collect::<HashMap<_, _>>()
            .get(name)
            .map(|value| value.to_string())
            .unwrap_or_default()
    }

    pub fn is_search(&self) -> bool {
        !self.parameter("q").is_empty()
    }
}

/// A status with any headers, and a body.
pub type Answer = (String, Vec<u8>);
type Quirk = Box<dyn FnMut(&Request) -> Option<Answer> + Send>;

pub fn status(head: &str) -> Option<Answer> {
    Some((head.into(), Vec::new()))
}

pub struct Mock {
    pub address: String,
    requests: Mutex<Vec<Request>>,
    quirk: Mutex<Quirk>,
    searching: AtomicUsize,
    pub most_searching: AtomicUsize,
}

impl Mock {
    pub fn start() -> Arc<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mock = Arc::new(Self {
            address: format!("http://{}", listener.local_addr().unwrap()),
            requests: Mutex::default(),
            quirk: Mutex::new(Box::new(|_| None)),
            searching: 0.into(),
            most_searching: 0.into(),
        });
        let server = mock.clone();
        std::thread::spawn(move || {
            for (stream, server) in listener.incoming().flatten().zip(std::iter::repeat(server)) {
                std::thread::spawn(move || server.serve(stream));
            }
        });
        mock
    }

    /// From now on, `quirk` gets the first chance to answer.
    pub fn misbehave(&self, quirk: impl FnMut(&Request) -> Option<Answer> + Send + 'static) {
        *self.quirk.lock().unwrap() = Box::new(quirk);
    }

    /// The requests since the last call.
    pub fn requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }

    fn serve(&self, mut stream: TcpStream) -> Option<()> {
        let mut reader = BufReader::new(&stream);
        let head: Vec<_> =
            reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let url = Url::parse(&format!("{}{}", self.address, head.first()?.split(' ').nth(1)?)).ok()?;
        let mut rest = head[1..].join("\n").to_lowercase();
        let length = rest.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        reader.take(length.unwrap_or(0)).read_to_string(&mut rest).ok()?;

        let request = Request { url, rest };
        let searches = usize::from(request.is_search());
        self.most_searching.fetch_max(self.searching.fetch_add(searches, SeqCst) + searches, SeqCst);
        std::thread::sleep(std::time::Duration::from_millis(10 * searches as u64));
        self.requests.lock().unwrap().push(request.clone());
        let quirk = self.quirk.lock().unwrap()(&request);
        let (head, body) = quirk.unwrap_or_else(|| ("200 OK".into(), self.body(&request)));
        self.searching.fetch_sub(searches, SeqCst);
        stream
            .write_all(&[format!("HTTP/1.1 {head}\r\nconnection: close\r\n\r\n").into(), body].concat())
            .ok()
    }

    fn body(&self, request: &Request) -> Vec<u8> {
        let word = request.parameter("q");
        let found: Vec<_> = PHOTOS.filter(|&photo| photos::words(photo).contains(&word.as_str())).collect();
        let page = |name: &str, size: usize| {
            let number: usize = request.parameter(name).parse().unwrap();
            found
                .iter()
                .skip((number - 1) * size)
                .take(size)
                .map(|photo| format!("{}/photos/{photo}", self.address))
        };
        let answer = match request.url.path() {
            "/search" => {
                // Each is there twice, as when two engines find it.
                let results = page("pageno", 10)
                    .flat_map(|link| vec![json!({"img_src": link, "title": "IMG_1 rubbish"}); 2]);
                json!({"results": results.collect::<Vec<_>>(), "unresponsive_engines": []})
            }
            "/v1/images/" => {
                let size = request.parameter("page_size").parse().unwrap();
                let result = |link: String| {
                    json!({"url": link, "foreign_landing_url": link + "/about", "title": null, "creator": "A museum",
                        "license": "by-sa", "license_version": "4.0", "mature": false,
                        "tags": [{"name": "Swatch", "accuracy": null}, {"name": "guess", "accuracy": 0.9}]})
                };
                json!({"page_count": found.len().div_ceil(size), "results": page("page", size).map(result).collect::<Vec<_>>()})
            }
            "/v1/auth_tokens/token/" => json!({"access_token": format!("token-{}", fastrand::u32(..))}),
            path => return photos::photo(path.strip_prefix("/photos/").unwrap().parse().unwrap()),
        };
        answer.to_string().into()
    }
}
