//! A reference fetched through image search. Every request goes to the test's own mock.

mod mock;

use std::sync::atomic::Ordering;

use crate::harness::{Cluster, Mill, Servers, json_lines, photos};
use mock::{Mock, Request, SECRET, status};

const ANNOTATE: &str = "annotate photos --model web --top 2";

fn guarded(mock: &Mock, provider: &str) -> String {
    format!(
        "train --model web --encoder encoder --words words.txt --search {provider} --search-url {}",
        mock.address
    )
}

fn train(mock: &Mock, provider: &str) -> String {
    guarded(mock, provider) + " --allow-private-links"
}

fn searches(mock: &Mock) -> Vec<Request> {
    mock.requests().into_iter().filter(Request::is_search).collect()
}

#[track_caller]
fn assert_says(log: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(log.contains(part), "{part:?} is not in:\n{log}"));
}

#[test]
fn a_word_list_alone_trains_a_model_in_both_modes() {
    let (mill, mock) = (Mill::new(9), Mock::start());
    let train = train(&mock, "searxng");
    let log = mill.run(&train).exits(0).stderr;
    assert_says(&log, &["75 pictures from 150 results"]);
    let local = mill.ok(ANNOTATE);
    for (photo, row) in json_lines(&local).iter().enumerate() {
        assert!(
            photos::words(photo).iter().all(|&word| row["tags"].as_array().unwrap().contains(&word.into())),
            "{row}"
        );
    }
    assert!(!mill.ok("model show web --json").contains("rubbish"));
    assert!(searches(&mock).iter().all(|search| search.parameter("safesearch") == "2"));

    mill.ok(&train);
    mill.ok(mill.reference());
    assert!(mock.requests().is_empty());
    mill.ok(&format!("{train} --search-round 2 --search-results 5"));
    assert_eq!(searches(&mock).len(), 6);

    let cluster = Cluster::start(&mill, &Servers::shared());
    cluster.mill.ok(&train);
    assert_eq!(cluster.mill.ok(ANNOTATE), local);
    assert_eq!(mock.most_searching.load(Ordering::SeqCst), 1);
}

#[test]
fn search_extends_a_labelled_reference_under_any_preset() {
    let (mill, mock) = (Mill::new(3), Mock::start());
    mill.reference();
    mill.write("words.txt", "red\nunicorn");
    let train = train(&mock, "searxng").replace("--encoder encoder", "reference/labels.tsv --preset classic");
    assert_says(&mill.run(&train).exits(0).stderr, &["73 images", "Nothing found for", "unicorn"]);
    assert!(!mill.ok("annotate photos --model web --top 7").contains("unicorn"));
}

#[test]
fn openverse_is_signed_in_to_and_credited() {
    let (mill, mock) = (Mill::new(1), Mock::start());
    mill.write("words.txt", "red\ngreen\nswatch\nguess");
    let mut refusals = ["401 Unauthorized", "429 Too Many Requests\r\nretry-after: 1"].into_iter();
    mock.misbehave(move |request| {
        status(refusals.by_ref().take(usize::from(request.parameter("q") == "green")).next()?)
    });
    let member = mill.with("OPENVERSE_CLIENT_ID", "me").with("OPENVERSE_CLIENT_SECRET", SECRET);
    let log = member.run(&train(&mock, "openverse")).exits(0).stderr;
    assert_says(
        &log,
        &["not endorsed or certified by Openverse", "50 pictures", "1 of them with no example"],
    );

    let requests = mock.requests();
    assert_eq!(
        requests.iter().filter(|request| request.rest.ends_with("client_secret=s3cret%26value")).count(),
        2
    );
    assert!(requests.iter().all(|request| request.rest.contains("bearer token-") == request.is_search()));
    for text in mill.files("store").iter().map(|file| std::fs::read(file).unwrap()).chain([log.into()]) {
        let text = String::from_utf8_lossy(&text);
        assert!(!text.contains("s3cret") && !text.contains("token-"));
    }

    let credits = mill.json("model credits web");
    assert_eq!(credits.len(), 50);
    assert!(
        credits.iter().all(|credit| credit["licence"] == "CC BY-SA 4.0" && credit["creator"] == "A museum")
    );
    assert!(credits.contains(&mill.json("similar photos --model web")[0]["credit"]));

    mill.ok(&format!("{} --search-round 2", train(&mock, "openverse")));
    let anonymous = searches(&mock);
    assert!(
        anonymous
            .iter()
            .all(|search| search.parameter("page_size") == "20" && search.parameter("mature") == "false")
    );
    assert_eq!(anonymous.iter().filter(|search| search.parameter("page") == "2").count(), 2);
}

#[test]
fn bad_links_cost_only_themselves() {
    let (mill, mock) = (Mill::new(0), Mock::start());
    mill.write("words.txt", "red\ngreen");
    mock.misbehave(|request| match request.url.path() {
        "/photos/1000" => status("404 Not Found"),
        "/photos/1002" => status("302 Found\r\nlocation: /photos/1002"),
        "/photos/1003" => Some(("200 OK".into(), "<html>Gone</html>".into())),
        "/photos/1005" => Some(("200 OK".into(), vec![0; 21 << 20])),
        "/photos/1006" => status("301 Moved Permanently\r\nlocation: /photos/1009"),
        _ => None,
    });
    let log = mill.run(&train(&mock, "searxng")).exits(0).stderr;
    assert_says(&log, &["45 pictures from 50 results", "2 dead, 1 too large, 1 not an image"]);
}

#[test]
fn links_to_the_mock_itself_are_private_unless_allowed() {
    let (mill, mock) = (Mill::new(0), Mock::start());
    let log = mill.run(&guarded(&mock, "searxng")).exits(1).stderr;
    assert_says(&log, &["no image to learn from", "150 on a private address", "--allow-private-links"]);
    assert!(mock.requests().iter().all(Request::is_search));
}

#[test]
fn a_provider_in_trouble_is_explained_and_the_search_resumes() {
    let (mill, mock) = (Mill::new(0), Mock::start());
    let train = train(&mock, "searxng");
    for (answer, explanation) in [
        ("403 Forbidden", "search.formats"),
        ("503 Service Unavailable\r\nretry-after: 0", "is not answering searches"),
        ("429 Too Many Requests\r\nretry-after: Fri, 01 Jan 2100 00:00:00 GMT", "asks for a pause"),
        ("200 OK", "did not answer in its JSON format"),
    ] {
        mock.misbehave(move |request| status(answer).filter(|_| request.parameter("q") == "blue"));
        assert_says(&mill.run(&train).exits(1).stderr, &[explanation, "resumes"]);
    }
    let engines_down = r#"{"results": [], "unresponsive_engines": [["flickr", "timeout"]]}"#;
    mock.misbehave(move |request| {
        (request.parameter("q") == "blue").then(|| ("200 OK".into(), engines_down.into()))
    });
    assert_says(&mill.run(&train).exits(0).stderr, &["blue (engines failed: flickr: timeout)"]);
    assert_eq!(searches(&mock).iter().filter(|search| search.parameter("q") == "red").count(), 4);

    mock.misbehave(|_| None);
    assert!(!mill.run(&train).exits(0).stderr.contains("Nothing found"));
    assert!(searches(&mock).iter().all(|search| search.parameter("q") == "blue"));
}

#[test]
fn an_address_with_a_password_is_refused_without_being_shown() {
    let mock = Mock::start();
    let log = Mill::new(0).run(&train(&mock, "searxng").replace("://", "://me:hunter2@")).exits(2).stderr;
    assert!(log.contains("password") && !log.contains("hunter2") && mock.requests().is_empty());
}
