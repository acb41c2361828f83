//! Whatever dies, stalls or repeats, the output is that of an undisturbed run.

use crate::harness::{Cluster, Mill, Servers, TINY, column, curl, without};

const ANNOTATE: &str = "annotate photos --model colours --top 3";

fn survives_kills_of(stage: &'static str) {
    let (servers, mill) = (Servers::shared(), Mill::new(40));
    let train = mill.reference();
    let expected = mill.undisturbed(&[train, ANNOTATE]);
    for point in ["before-write", "before-report", "before-acknowledgement"] {
        let mut cluster = Cluster::start(&mill, &servers);
        let mut run_with_kill = |command| {
            cluster.restart(stage, &[("MILL_FAULT", point)]);
            let driver = cluster.mill.start(command);
            if stage != "train" || command == train {
                cluster.worker(stage).await_log("stalled at");
            }
            cluster.restart(stage, &[]);
            driver.finish().exits(0).stdout
        };
        run_with_kill(train);
        assert_eq!(run_with_kill(ANNOTATE), expected, "{point}");
    }
}

#[test]
fn kills_of_the_extract_worker() {
    survives_kills_of("extract");
}

#[test]
fn kills_of_the_train_worker() {
    survives_kills_of("train");
}

#[test]
fn kills_of_the_retrieve_worker() {
    survives_kills_of("retrieve");
}

#[test]
fn kills_of_the_match_worker() {
    survives_kills_of("match");
}

#[test]
fn kills_of_the_refine_worker() {
    survives_kills_of("refine");
}

/// Calls `disturb` while extraction is under way and the run cannot yet have finished.
fn survives(servers: &Servers, disturb: impl Fn()) {
    let cluster = Cluster::start(&Mill::new(1500), servers);
    let annotate = format!("annotate photos {TINY}");
    cluster.worker("refine").signal("STOP");
    let driver = cluster.mill.start(&annotate);
    cluster.worker("extract").await_log(r#""kind":"extract""#);
    disturb();
    cluster.worker("refine").signal("CONT");
    assert_eq!(driver.finish().exits(0).stdout, cluster.mill.undisturbed(&[&annotate]));
}

#[test]
fn the_broker_is_killed_and_comes_back_full_then_empty() {
    let servers = Servers::with_own(&["rabbitmq"]);
    for start in ["start rabbitmq", "start --empty rabbitmq"] {
        survives(&servers, || ["kill rabbitmq", start].iter().for_each(|action| servers.control(action)));
    }
}

#[test]
fn the_store_is_killed() {
    let servers = Servers::with_own(&["s3"]);
    survives(&servers, || {
        servers.control("kill s3");
        // Longer than a lease, so that the attempts in progress look like crashes.
        std::thread::sleep(std::time::Duration::from_secs(4));
        servers.control("start s3");
    });
}

#[test]
fn the_driver_is_killed_and_the_same_command_resumes() {
    let cluster = Cluster::start(&Mill::new(1500), &Servers::shared());
    let (mill, annotate) = (&cluster.mill, format!("annotate photos {TINY} -o tags.jsonl"));
    cluster.worker("refine").signal("STOP");
    let driver = mill.start(&annotate);
    cluster.worker("extract").await_log(r#""kind":"extract""#);
    drop(driver);
    cluster.worker("refine").signal("CONT");
    assert!(!mill.path("tags.jsonl").exists());

    mill.ok(&annotate);
    assert_eq!(mill.read("tags.jsonl"), mill.undisturbed(&[&format!("annotate photos {TINY}")]));
    assert_eq!(cluster.decoded(), 1500);
}

#[test]
fn every_message_is_delivered_twice() {
    let cluster = Cluster::start(&Mill::new(200), &Servers::shared());
    let (mill, train) = (cluster.mill.with("MILL_FAULT", "publish-twice"), cluster.mill.reference());
    mill.ok(train);
    assert_eq!(mill.ok(ANNOTATE), mill.undisturbed(&[train, ANNOTATE]));
    assert_eq!(cluster.decoded(), 248);
    assert!(cluster.metric("extract", &["tagmill_tasks_total", "skipped"]) > 0);
}

#[test]
fn a_read_that_stalls_for_ever_costs_only_its_image_and_only_this_run() {
    let (mill, annotate) = (Mill::new(20), format!("annotate photos {TINY}"));
    let expected = mill.undisturbed(&[&annotate]);
    let stalling =
        [("MILL_FAULT", "read:000007.bmp"), ("TAGMILL_TASK_DEADLINE", "8s"), ("TAGMILL_ATTEMPTS", "2")];
    let local = stalling.iter().fold(mill.clone(), |mill, (name, value)| mill.with(name, value));
    assert_eq!(
        local.run(&annotate).exits(3).says("000007.bmp: the read stalled").stdout,
        without(&expected, "000007")
    );
    assert_eq!(mill.ok(&annotate), expected);

    let mut cluster = Cluster::start(&mill, &Servers::shared());
    cluster.restart("extract", &stalling);
    assert_eq!(cluster.mill.run(&annotate).exits(3).stdout, without(&expected, "000007"));
    cluster.restart("extract", &[]);
    assert_eq!(cluster.mill.ok("replay"), expected);
}

#[test]
fn the_brokers_consumer_timeout_fires() {
    let servers = Servers::shared();
    let mut cluster = Cluster::start(&Mill::new(20), &servers);
    let policy = format!(
        r#"{{"pattern":"^{}","apply-to":"queues","definition":{{"consumer-timeout":1000}}}}"#,
        cluster.name
    );
    let address = format!("{}/api/policies/%2f/{}", servers.get("AMQP_ADMIN_URL"), cluster.name);
    curl(&["--request", "PUT", "--header", "content-type: application/json", "--data", &policy, &address]);
    cluster.restart("extract", &[("MILL_FAULT", "read:000007.bmp"), ("TAGMILL_TASK_DEADLINE", "40s")]);

    let annotate = format!("annotate photos {TINY}");
    let driver = cluster.mill.start(&annotate);
    let slow = cluster.take("extract");
    slow.await_log("lost the queue");
    slow.signal("TERM");
    cluster.restart("extract", &[]);
    assert_eq!(driver.finish().exits(0).stdout, cluster.mill.undisturbed(&[&annotate]));
    slow.finish().exits(0).says("the broker had taken the message back");
}

#[test]
fn an_image_that_kills_its_worker_is_the_only_failure() {
    let (mill, annotate) = (Mill::new(60), format!("annotate photos {TINY}"));
    let expected = without(&mill.undisturbed(&[&annotate]), "000031");
    let poison = [("MILL_FAULT", "poison:000031.bmp")];
    let mut cluster = Cluster::start(&mill, &Servers::shared());
    cluster.restart("extract", &poison);
    let run = cluster.supervise(cluster.mill.start(&annotate), &poison);
    assert_eq!(run.exits(3).says("000031.bmp: it crashed its worker").stdout, expected);
    assert_eq!(cluster.mill.json("failed")[0]["attempts"], 2);
    assert!(cluster.mill.ok("doctor").contains("dead letter"));

    // In local mode the image takes the driver with it, and each rerun gets further.
    let local = mill.with("MILL_FAULT", poison[0].1);
    let run = (0..8).map(|_| local.run(&annotate)).find(|run| run.code.is_some()).unwrap();
    assert_eq!(run.exits(3).stdout, expected);
    assert_eq!(local.run(&annotate).exits(3).stdout, expected);
}

#[test]
fn replay_after_an_outage_runs_exactly_what_failed() {
    let (source, mill) = (Servers::with_own(&["s3"]), Mill::new(150).with("TAGMILL_ATTEMPTS", 2));
    let mut cluster = Cluster::start(&source.credentials(&mill, "TAGMILL_SOURCE_"), &Servers::shared());
    let (mill, annotate) =
        (cluster.mill.clone(), format!("annotate s3://tagmill/photos {TINY} -o tags.jsonl"));
    source.upload(&mill, "photos", 0..90);
    mill.ok(&annotate);
    source.upload(&mill, "photos", 90..150);

    // This worker answers the driver's probe of the source, and then takes nothing more.
    cluster.restart("extract", &[("MILL_FAULT", "before-acknowledgement"), ("TAGMILL_SLOTS", "1")]);
    let driver = mill.start(&annotate);
    cluster.worker("extract").await_log("stalled at");
    source.control("kill s3");
    cluster.restart("extract", &[]);
    driver.finish().exits(3).says("90 tagged (90 reused), 60 failed").says("tagmill replay");
    let batches = column(&mill.ok("failed --by batch --json"), "batch");
    assert_eq!(cluster.metric("extract", &["tagmill_dead_letters_total"]), batches.len() as u64);

    source.control("start s3");
    let first = mill.json(&format!("replay --batch {} --dry-run", batches[0]))[0]["images"].as_u64().unwrap();
    mill.run("replay --stage refine").exits(1).says("nothing in run");
    assert_eq!(cluster.decoded(), 0);
    mill.run(&format!("replay --batch {}", batches[0])).exits(3);
    assert_eq!(cluster.decoded(), first);
    mill.ok("replay --stage extract");
    assert_eq!(cluster.decoded(), 60);
    assert_eq!(mill.read("tags.jsonl"), mill.undisturbed(&[&format!("annotate photos {TINY}")]));
    mill.run("replay").exits(0).says("Nothing failed");
}

#[test]
fn a_failed_later_stage_is_replayed_without_decoding_or_overwriting_a_newer_run() {
    let mut cluster = Cluster::start(&Mill::new(30).with("TAGMILL_ATTEMPTS", 1), &Servers::shared());
    let (mill, annotate) = (cluster.mill.clone(), format!("annotate photos {TINY} -o tags.jsonl"));
    cluster.restart("refine", &[("MILL_FAULT", "before-write"), ("TAGMILL_TASK_DEADLINE", "1s")]);
    mill.run(&annotate).exits(1).says("the output was left as it was");
    assert!(
        !mill.path("tags.jsonl").exists()
            && mill.json("failed").iter().all(|failure| failure["stage"] == "refine")
    );
    let older = mill.status()["run"].as_str().unwrap().to_owned();

    cluster.restart("refine", &[]);
    mill.add_photos("photos", [30]);
    mill.ok(&annotate);
    mill.run(&format!("replay {older}")).exits(0).says("30 tagged").says("was not rewritten");
    assert_eq!(mill.read("tags.jsonl"), mill.undisturbed(&[&format!("annotate photos {TINY}")]));
    assert_eq!(cluster.decoded(), 31);
}

#[test]
fn a_worker_of_another_version_does_nothing_and_shows_in_status() {
    let mut cluster = Cluster::start(&Mill::new(10).with("TAGMILL_ATTEMPTS", 1), &Servers::shared());
    cluster.restart("refine", &[("MILL_FAULT", "other-version")]);
    let annotate = format!("annotate photos {TINY}");
    let driver = cluster.mill.start(&annotate);
    crate::harness::wait_until("it has been offered the task twice", || {
        cluster.metric("refine", &["unsupported"]) >= 2
    });
    crate::harness::wait_until("status shows it", || cluster.mill.ok("status").contains("another version"));
    cluster.restart("refine", &[]);
    assert_eq!(driver.finish().exits(0).stdout, cluster.mill.undisturbed(&[&annotate]));
}

#[test]
fn a_file_edited_during_the_run_is_never_tagged_as_its_old_self() {
    let mut cluster = Cluster::without_workers(&Mill::new(10), &Servers::shared());
    let (mill, annotate) = (cluster.mill.clone(), format!("annotate photos {TINY}"));
    let driver = mill.start(&annotate);
    mill.await_waiting_at("extract");
    crate::harness::wait_until("status names the stage", || {
        mill.ok("status").contains("waiting for a tagmill-extract worker")
    });
    mill.write("photos/000004.bmp", crate::harness::photos::photo(5));
    cluster.start_workers();
    let expected = mill.undisturbed(&[&annotate]);
    assert_eq!(
        driver.finish().exits(3).says("000004.bmp: the file changed").stdout,
        without(&expected, "000004")
    );
    assert_eq!(mill.ok(&annotate), expected);
}
